package brisk

import (
	"bytes"
	"errors"
	"io"
	"os"
	"syscall"
	"testing"
	"time"
)

func pipe(t *testing.T) (from, to *os.File) {
	from, to, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = from.Close(), to.Close() })
	return from, to
}

func TestMoreThanAPipeHoldsArrivesWhole(t *testing.T) {
	from, to := pipe(t)
	sent := bytes.Repeat([]byte("0123456"), 1<<18)
	go func() {
		defer to.Close()
		if n, err := On(to).Write(sent); n != len(sent) || err != nil {
			t.Errorf("wrote %d: %v", n, err)
		}
	}()
	if got, err := io.ReadAll(On(from)); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("read %d bytes: %v", len(got), err)
	}
}

func TestWaitsEnd(t *testing.T) {
	from, to := pipe(t)
	_ = from.SetReadDeadline(time.Now().Add(time.Millisecond))
	if _, err := On(from).Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("past its deadline, a read gave %v", err)
	}
	time.AfterFunc(time.Millisecond, func() { _ = from.Close() })
	if _, err := On(to).Write(make([]byte, 4<<20)); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("with no reader, a write gave %v", err)
	}
}
