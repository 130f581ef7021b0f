// Package bench times cordon beside what people use in its place, as whole processes, in turn,
// in one run. Each benchmark adds rows to a table that is printed at the end.
//
//	make bench                      every row
//	make bench ROWS='Exec|Destroy'  the benchmarks whose names match
package bench
