package testenv

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// HostPrompt is the prompt of the shell that a Terminal starts with.
const HostPrompt = "host$"

// Terminal is a tmux window of 120 by 40 cells, on a tmux server of its own.
type Terminal struct {
	env         *Env
	socket, log string
}

// Terminal opens a window with bash on the host, and waits for its prompt.
func (e *Env) Terminal(t testing.TB) *Terminal {
	t.Helper()
	NeedProgram(t, "tmux")
	dir := ShortTempDir(t)
	term := &Terminal{env: e, socket: filepath.Join(dir, "tmux"), log: filepath.Join(dir, "log")}
	term.Tmux(t, "new-session", "-d", "-x", "120", "-y", "40",
		"env", "TERM=xterm-256color", "PS1="+HostPrompt+" ", "bash", "--noprofile", "--norc")
	t.Cleanup(func() { e.Run(t, "tmux", "-S", term.socket, "kill-server") })
	term.Tmux(t, "pipe-pane", "cat >"+term.log)
	term.Wait(t, HostPrompt)
	return term
}

// Tmux runs a tmux command on this terminal's server, and returns what it printed.
func (term *Terminal) Tmux(t testing.TB, args ...string) string {
	t.Helper()
	return term.env.Run(t, "tmux", append([]string{"-u", "-f", os.DevNull, "-S", term.socket}, args...)...).Want(t, 0).Stdout
}

// Line types the text and presses Enter.
func (term *Terminal) Line(t testing.TB, text string) {
	t.Helper()
	term.Type(t, text+"\r")
}

// Type types the text as it is.
func (term *Terminal) Type(t testing.TB, text string) {
	t.Helper()
	// In hex, because tmux gives a final semicolon a meaning of its own.
	args := []string{"send-keys", "-H"}
	for _, b := range []byte(text) {
		args = append(args, strconv.FormatUint(uint64(b), 16))
	}
	term.Tmux(t, args...)
}

// Press presses keys that are named as tmux names them, such as Escape and C-c.
func (term *Terminal) Press(t testing.TB, keys ...string) {
	t.Helper()
	term.Tmux(t, append([]string{"send-keys"}, keys...)...)
}

// Resize changes the size of the window.
func (term *Terminal) Resize(t testing.TB, columns, rows int) {
	t.Helper()
	term.Tmux(t, "resize-window", "-x", strconv.Itoa(columns), "-y", strconv.Itoa(rows))
}

// Screen returns the text in the window now, with wrapped lines joined.
func (term *Terminal) Screen(t testing.TB) string {
	t.Helper()
	return term.Tmux(t, "capture-pane", "-p", "-J")
}

// Wait returns the screen once it shows the text. What was typed shows there too, so wait for
// something that only the answer holds.
func (term *Terminal) Wait(t testing.TB, text string) string {
	t.Helper()
	var screen string
	if !poll(func() bool { screen = term.Screen(t); return strings.Contains(screen, text) }) {
		t.Fatalf("gave up waiting for %q on the screen:\n%s", text, screen)
	}
	return screen
}

// Received returns the bytes that programs have sent to the terminal, escape sequences included.
// It can lag behind the screen.
func (term *Terminal) Received(t testing.TB) string {
	t.Helper()
	received, err := os.ReadFile(term.log)
	check(t, err)
	return string(received)
}
