package bench

import (
	"bufio"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
)

// BenchmarkKeystroke types into a shell while endless data flows both ways over the same link.
func BenchmarkKeystroke(b *testing.B) {
	f := newFixture(b)
	shell := f.With("TERM=xterm").Command(b, "cordon", "shell", f.box.Name)
	terminal, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 40, Cols: 500})
	if err != nil {
		b.Fatal(err)
	}
	defer terminal.Close()
	screen := bufio.NewReader(terminal)
	typeUntil := func(keys string, answer byte) {
		if _, err := io.WriteString(terminal, keys); err != nil {
			b.Fatal(err)
		}
		if _, err := screen.ReadBytes(answer); err != nil {
			b.Fatal(err)
		}
	}
	typeUntil(`printf '\136'`+"\r", '^')

	bulk := f.Command(b, "sh", "-c", "cordon exec "+f.box.Name+" -- cat </dev/zero >/dev/null; echo ended")
	var ended strings.Builder
	bulk.Stdout = &ended
	if err := bulk.Start(); err != nil {
		b.Fatal(err)
	}
	time.Sleep(time.Second)

	echoes := make([]time.Duration, 300)
	for i := range echoes {
		echoes[i] = side{run: func() { typeUntil("%", '%') }}.time()
		time.Sleep(10 * time.Millisecond)
	}
	_ = syscall.Kill(-bulk.Process.Pid, syscall.SIGKILL)
	if _ = bulk.Wait(); ended.Len() > 0 {
		b.Fatal("the bulk copy ended before the typing did")
	}
	figure(b, "a keystroke's echo in `shell`, during a bulk copy", milliseconds(percentile(echoes, 50)), 20, 5, "ms")
	figure(b, "the same, 99th percentile", milliseconds(percentile(echoes, 99)), 0, 0, "ms")
}
