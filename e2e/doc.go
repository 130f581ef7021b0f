// Package e2e tests cordon as users meet it: the built program, a real engine, git and package
// managers. Run eval "$(scripts/testbed up)" first, or use make test.
package e2e
