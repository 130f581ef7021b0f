//go:build linux

// Command cordon-guest is what cordon runs inside its containers: with no arguments their first
// process, and otherwise one of its tools.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/cordon/cordon/internal/guest"
	"github.com/cordon/cordon/internal/guest/tools"
)

func main() {
	var err error
	if len(os.Args) > 1 {
		err = tools.Run(os.Args[1], os.Args[2:])
	} else {
		err = guest.Serve()
	}
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, err)
	if exit, ok := errors.AsType[*tools.ExitError](err); ok {
		os.Exit(exit.Code)
	}
	os.Exit(1)
}
