// Package tools holds the jobs that cordon does inside a container. Each runs as a process of its
// own, started with link.Tool, and talks to the host on stdin and stdout.
package tools

import "fmt"

var registered = map[string]func(args []string) error{}

// register is called from the init function of each tool's file.
func register(name string, run func(args []string) error) { registered[name] = run }

// Run runs the tool of that name.
func Run(name string, args []string) error {
	run, known := registered[name]
	if !known {
		return fmt.Errorf("the guest has no tool %q", name)
	}
	return run(args)
}

// ExitError is a failure that the host tells apart by the tool's exit code.
type ExitError struct {
	Code int
	Err  error
}

func (e *ExitError) Error() string { return e.Err.Error() }

func (e *ExitError) Unwrap() error { return e.Err }
