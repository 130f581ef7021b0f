package e2e

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"io"
	"math/rand/v2"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/testenv"
)

// execBox is one box, shared by the subtests of TestExec.
type execBox struct {
	*testenv.Env

	name string
}

func TestExec(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	b := execBox{env, env.Create(t, testenv.ServeRepo(t, testenv.Files{"sub/a": "a"}).URL, "-e", "FROM_CREATE=1,2")}
	t.Run("arguments arrive exactly", b.exactArguments)
	t.Run("exit codes", b.exitCodes)
	t.Run("a burst survives a slow reader", b.burst)
	t.Run("signals", b.signals)
	t.Run("no process is left", b.noProcessLeft)
	t.Run("background work", b.background)
	t.Run("json", b.json)
	t.Run("the guest survives its box", b.guestSurvives)
}

// start runs a script in the background, and returns once it has printed a line.
func (b execBox) start(t *testing.T, stdin io.Reader, script string) *exec.Cmd {
	cmd := b.Command(t, "cordon", "exec", b.name, "--", "bash", "-c", script)
	cmd.Stdin = stdin
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		_, err = bufio.NewReader(stdout).ReadString('\n')
	}
	if err != nil {
		t.Fatal(err)
	}
	return cmd
}

func (b execBox) sleeping(t *testing.T, seconds string) bool {
	return b.Cordon(t, "exec", b.name, "--", "pgrep", "-fx", "sleep "+seconds).Code == 0
}

func (b execBox) exactArguments(t *testing.T) {
	args := []string{"", " a  b ", "--json", "--", "$HOME `id`", "line\nbreak", "\xff\xfe", "*"}
	got := b.Must(t, append([]string{"exec", b.name, "--", "printf", `%s\0`}, args...)...)
	if want := strings.Join(args, "\x00") + "\x00"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	result := b.With("HOST_SECRET=x").Cordon(t, "exec", b.name, "-e", "A=b=c,d", "-w", "sub", "--",
		"sh", "-c", `printf '%s' "$A $FROM_CREATE $PWD$HOST_SECRET"; printf '\033]52;c;eA==\007' >&2`)
	if result.Stdout != "b=c,d 1,2 /work/repo/sub" || result.Stderr != "\x1b]52;c;eA==\a" {
		t.Error(result)
	}
}

func (b execBox) exitCodes(t *testing.T) {
	b.Sh(t, b.name, "exit 42").Want(t, 42)
	b.Sh(t, b.name, "kill -KILL $$").Want(t, 137)
	b.Sh(t, b.name, "kill -TERM $$").Want(t, 143)
	b.Cordon(t, "exec", b.name, "--", "no-such-program").Want(t, 127, "command not found")
	b.Cordon(t, "exec", b.name, "--", "sub/a").Want(t, 126, "permission denied")
	b.Cordon(t, "exec", b.name, "-w", "nowhere", "--", "true").Want(t, 126, "/work/repo/nowhere")
	b.Cordon(t, "exec", "no-such-box", "--", "true").Want(t, 125, "no box", "hint:")
	b.Cordon(t, "exec", b.name, "true").Want(t, 125, "after --")
	b.Cordon(t, "exec", b.name, "-e", "BARE", "--", "true").Want(t, 125, "NAME=VALUE")
}

func (b execBox) burst(t *testing.T) {
	const size = 24 << 20
	sent, received := sha256.New(), sha256.New()
	cmd := b.Command(t, "cordon", "exec", b.name, "--", "cat")
	cmd.Stdin = io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), size), sent)
	stdout, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("cannot start", err)
	}
	// The second stall outlasts the command, whose last bytes must wait for the reader.
	var total int64
	for _, part := range []int64{size - 512<<10, size} {
		time.Sleep(500 * time.Millisecond)
		n, _ := io.CopyN(received, stdout, part)
		total += n
	}
	if err := cmd.Wait(); err != nil || total != size || !bytes.Equal(sent.Sum(nil), received.Sum(nil)) {
		t.Errorf("got %d bytes of %d, or other bytes: %v", total, size, err)
	}
}

func (b execBox) signals(t *testing.T) {
	for signal, script := range map[syscall.Signal]string{
		syscall.SIGTERM: "sleep 901 & echo; wait",
		syscall.SIGINT:  "sleep 901 & echo; wait",
		syscall.SIGUSR1: "trap 'kill $!; wait; exit 138' USR1; (trap '' USR1; echo; exec sleep 901) & wait",
	} {
		// Input that the command never reads must not hold a signal up.
		cmd := b.start(t, rand.NewChaCha8([32]byte{}), script)
		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		want := map[syscall.Signal]int{syscall.SIGTERM: 143, syscall.SIGINT: 130, syscall.SIGUSR1: 138}[signal]
		if code, err := testenv.ExitCode(cmd.Wait()); code != want || b.sleeping(t, "901") {
			t.Errorf("%s: exit %d, want %d and no child left: %v", signal, code, want, err)
		}
	}
}

func (b execBox) noProcessLeft(t *testing.T) {
	const family = "trap '' TERM HUP; (setsid sleep 902 &); env -i setsid sleep 902 & (env -i sleep 902 &); echo; sleep 902"
	b.Cordon(t, "exec", b.name, "--timeout", "1s", "--", "bash", "-c", family).Want(t, 124, "timed out")
	if b.sleeping(t, "902") {
		t.Error("a process outlived the timeout")
	}
	cmd := b.start(t, rand.NewChaCha8([32]byte{}), family)
	if err := cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the command to die with its client", func() bool { return !b.sleeping(t, "902") })
	b.Run(t, "sh", "-c", `"$0" exec "$1" -- yes 903 | head -n 1`, testenv.Binary(t), b.name).Want(t, 0, "903")
	testenv.Eventually(t, "the command to die with its reader", func() bool { return b.Sh(t, b.name, "pgrep -x yes").Code == 1 })
}

func (b execBox) background(t *testing.T) {
	b.Must(t, "exec", b.name, "--detach", "--", "sleep", "904")
	b.Sh(t, b.name, "(sleep 0.5; echo late; exec sleep 905) & echo done").Want(t, 0, "done")
	testenv.Eventually(t, "both to run on", func() bool { return b.sleeping(t, "904") && b.sleeping(t, "905") })
	b.Sh(t, b.name, "pkill sleep; for i in 1 2 3 4 5; do (true &); done")
	testenv.Eventually(t, "orphans to be reaped", func() bool { return b.Sh(t, b.name, "ps -eo stat= | grep Z").Code == 1 })
}

func (b execBox) json(t *testing.T) {
	type outcome struct {
		SchemaVersion, ExitCode int
		Stdout, Stderr          string
		Truncated, TimedOut     bool
	}
	run := func(code int, args ...string) outcome {
		return testenv.JSON[outcome](t, b.Stdin("in").Cordon(t, append([]string{"exec", b.name, "--json"}, args...)...).Want(t, code).Stdout)
	}
	if got := run(3, "--", "sh", "-c", "cat; echo err >&2; exit 3"); got != (outcome{1, 3, "in", "err\n", false, false}) {
		t.Errorf("%+v", got)
	}
	if got := run(0, "--", "sh", "-c", "yes | head -c 3000000"); len(got.Stdout) != 1<<20 || !got.Truncated {
		t.Errorf("kept %d bytes, truncated %t", len(got.Stdout), got.Truncated)
	}
	if got := run(124, "--timeout", "100ms", "--", "sleep", "60"); !got.TimedOut || got.ExitCode != 124 {
		t.Errorf("%+v", got)
	}
}

func (b execBox) guestSurvives(t *testing.T) {
	b.Sh(t, b.name, "touch /tmp/same; for s in $(seq 1 31); do kill -$s 1; done; ! cat /proc/1/environ && ! ls /proc/1/fd").Want(t, 0)
	b.Sh(t, b.name, "test -e /tmp/same").Want(t, 0)
}
