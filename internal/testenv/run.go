package testenv

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Patience bounds every wait for something that should happen soon. It is long because tests
// share a machine, and speed is the benchmarks' concern.
const Patience = 90 * time.Second

// commandLimit bounds one command, which may have a toolchain to install.
const commandLimit = 9 * time.Minute

// Result is how a command ended.
type Result struct {
	Args           []string
	Stdout, Stderr string
	// Code is the exit code, or 128+N if signal N ended the command.
	Code int
}

func (r Result) String() string {
	return fmt.Sprintf("%q: exit %d\nstdout: %.4000s\nstderr: %.4000s", r.Args, r.Code, r.Stdout, r.Stderr)
}

// Want ends the test unless the command exited with code, and printed each of the texts on stdout
// or stderr.
func (r Result) Want(t testing.TB, code int, texts ...string) Result {
	t.Helper()
	if r.Code != code {
		t.Fatalf("want exit %d from %s", code, r)
	}
	for _, text := range texts {
		if !strings.Contains(r.Stdout, text) && !strings.Contains(r.Stderr, text) {
			t.Fatalf("want %q from %s", text, r)
		}
	}
	return r
}

// JSON decodes what a command printed.
func JSON[T any](t testing.TB, printed string) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(printed), &value); err != nil {
		t.Fatalf("%v in %.4000s", err, printed)
	}
	return value
}

// Command prepares a program for a test that starts, feeds or signals it itself. "cordon" is the
// built one. A process that outlives the test is killed.
func (e *Env) Command(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	if program == "cordon" {
		program = Binary(t)
	}
	cmd := command(t, program, args...)
	cmd.Dir, cmd.Env = e.Dir, e.Environ()
	if e.stdin != nil {
		cmd.Stdin = bytes.NewReader(e.stdin)
	}
	return cmd
}

// Run runs a program as this user.
func (e *Env) Run(t testing.TB, program string, args ...string) Result {
	t.Helper()
	return run(t, e.Command(t, program, args...))
}

// Cordon runs cordon, whatever comes of it.
func (e *Env) Cordon(t testing.TB, args ...string) Result {
	t.Helper()
	return e.Run(t, "cordon", args...)
}

// Must runs cordon, which must succeed, and returns its stdout.
func (e *Env) Must(t testing.TB, args ...string) string {
	t.Helper()
	return e.Cordon(t, args...).Want(t, 0).Stdout
}

// Eventually ends the test unless done comes to report true within Patience.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !poll(done) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

// NeedProgram skips the test unless the program is on PATH. In CI the test fails instead.
func NeedProgram(t testing.TB, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		unavailable(t, err)
	}
}

func poll(done func() bool) bool {
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// command is not bound to the test's context, which has ended by the time that clean-up runs.
func command(t testing.TB, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), commandLimit)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	// With no controlling terminal, nothing can prompt on the developer's.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = Patience
	return cmd
}

func run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	code, err := ExitCode(cmd.Run())
	if err != nil {
		t.Fatalf("%q: %v\nstderr: %.4000s", cmd.Args, err, stderr.String())
	}
	return Result{Args: cmd.Args, Stdout: stdout.String(), Stderr: stderr.String(), Code: code}
}

// ExitCode turns the error of a command's Run or Wait into the code that a shell would report.
// It returns the error if the command did not get as far as exiting.
func ExitCode(err error) (int, error) {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return 0, err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return exit.ExitCode(), nil
}
