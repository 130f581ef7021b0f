//go:build linux

package sensor

import (
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// How long after a reader was let through the lease is tried again. It fails while the file is open.
const (
	firstRetry = time.Millisecond
	lastRetry  = time.Second
	// openGrace is for a reader that has yet to make its call, which a lease would fail.
	openGrace = 250 * time.Millisecond
)

// lease takes a write lease on each decoy. The kernel then holds anyone who opens one, and
// sends SIGIO. Unlike trapping every open, it costs other files nothing.
func (d *decoys) lease() error {
	broken := make(chan os.Signal, 1)
	signal.Notify(broken, unix.SIGIO)
	for _, file := range d.files {
		var err error
		if file.held, err = os.Open(file.path); err == nil {
			err = file.setLease(unix.F_WRLCK)
		}
		if err != nil {
			for _, file := range d.files {
				file.drop()
			}
			return err
		}
	}
	go func() {
		for range broken {
			d.admitWaiting()
		}
	}()
	return nil
}

func (f *decoyFile) setLease(kind int) error {
	_, err := unix.FcntlInt(f.held.Fd(), unix.F_SETLEASE, kind)
	return err
}

func (f *decoyFile) leased() bool { return f.held != nil && f.retake == nil }

func (f *decoyFile) isAt(path string) bool {
	if f.held == nil || filepath.Base(f.path) != filepath.Base(path) {
		return false
	}
	held, _ := f.held.Stat()
	named, err := os.Stat(path)
	return err == nil && os.SameFile(named, held)
}

func (f *decoyFile) drop() {
	if f.held != nil {
		_ = f.held.Close()
		f.held = nil
	}
}

// admitWaiting notes who is waiting to open a decoy, and lets them.
func (d *decoys) admitWaiting() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, file := range d.files {
		if !file.leased() {
			continue
		}
		if kind, _ := unix.FcntlInt(file.held.Fd(), unix.F_GETLEASE, 0); kind == unix.F_WRLCK {
			continue
		}
		for _, pid := range file.readers() {
			d.read(pid, file.name)
		}
		d.lapse(file, firstRetry)
	}
}

// opening is told of an open that would fail rather than wait for a lease.
func (d *decoys) opening(tid int, path string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, file := range d.files {
		if file.isAt(path) {
			d.read(tid, file.name)
			d.lapse(file, openGrace)
		}
	}
}

// lapse gives a lease up, and takes it again as soon after wait as it can.
func (d *decoys) lapse(file *decoyFile, wait time.Duration) {
	_ = file.setLease(unix.F_UNLCK) // It fails only if there is none.
	var retake *time.Timer
	retake = time.AfterFunc(wait, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		switch {
		case file.held == nil || file.retake != retake:
		case !file.present():
			file.drop()
		case file.setLease(unix.F_WRLCK) == nil:
			file.retake = nil
		default:
			wait = min(2*wait, lastRetry)
			retake.Reset(wait)
		}
	})
	file.retake = retake
}
