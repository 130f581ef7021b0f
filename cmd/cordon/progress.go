package main

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/cordon/cordon/internal/termsafe"
)

const (
	green  = "32"
	yellow = "33"
	dim    = "2"
)

// progressPrinter writes progress to stderr: steps with timings on a terminal, plain lines elsewhere.
type progressPrinter struct {
	flags *globalFlags

	mu sync.Mutex
	// running are the unfinished steps. On a terminal the last line shows the newest.
	running []*step
	ticker  *time.Timer
	showing bool
}

type step struct {
	name  string
	began time.Time
}

// silent keeps stderr for the error object under --json.
func (p *progressPrinter) silent() bool { return p.flags.Quiet || p.flags.JSON && !p.flags.Verbose }

func (p *progressPrinter) Step(name string) func() {
	if p.silent() {
		return func() {}
	}
	started := &step{name: termsafe.Line(name), began: time.Now()}
	if !isTerminal(os.Stderr) || os.Getenv("TERM") == "dumb" {
		p.print(started.name)
		return func() { p.Detail(started.name + ": " + started.elapsed()) }
	}
	p.change(func() { p.running = append(p.running, started) })
	return func() {
		p.change(func() {
			p.running = slices.DeleteFunc(p.running, func(s *step) bool { return s == started })
			fmt.Fprintln(os.Stderr, paint(green, "✓"), started.name, paint(dim, started.elapsed()))
		})
	}
}

func (p *progressPrinter) Note(text string) {
	if !p.silent() {
		p.print(indented(text))
	}
}

func (p *progressPrinter) Warn(text string) {
	p.print(paint(yellow, "warning:") + " " + indented(text))
}

func (p *progressPrinter) Detail(text string) {
	if p.flags.Verbose {
		p.print(paint(dim, "  "+indented(text)))
	}
}

func (p *progressPrinter) print(line string) { p.change(func() { fmt.Fprintln(os.Stderr, line) }) }

// close drops the steps that never finished.
func (p *progressPrinter) close() { p.change(func() { p.running = nil }) }

func (p *progressPrinter) change(write func()) {
	defer p.pause()()
	write()
}

// pause takes the live line off the screen, and holds all progress back until resume is called.
func (p *progressPrinter) pause() (resume func()) {
	p.mu.Lock()
	if p.showing {
		p.ticker.Stop()
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	return func() {
		defer p.mu.Unlock()
		if p.showing = len(p.running) > 0; p.showing {
			fmt.Fprint(os.Stderr, p.running[len(p.running)-1].live())
			p.ticker = time.AfterFunc(100*time.Millisecond, func() { p.change(func() {}) })
		}
	}
}

// live fits on one line, since a wrapped one could not be erased.
func (s *step) live() string {
	const room = 12
	width, _, _ := term.GetSize(int(os.Stderr.Fd()))
	name := []rune(s.name)
	return "… " + string(name[:min(len(name), max(width-room, room))]) + " " + paint(dim, s.elapsed())
}

func (s *step) elapsed() string { return fmt.Sprintf("%.1fs", time.Since(s.began).Seconds()) }

func paint(colour, text string) string {
	if os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" || !isTerminal(os.Stderr) {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}
