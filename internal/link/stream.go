package link

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// Conn is a connection whose two directions can end apart.
type Conn interface {
	net.Conn
	CloseWrite() error
}

// Stream is one Conn on a link. Its writer waits when its reader falls behind.
type Stream struct {
	mux *Mux
	id  uint32

	// writing keeps one Write's frames together, and guards unannounced.
	writing     sync.Mutex
	unannounced bool

	mu      sync.Mutex
	changed sync.Cond
	inbox   ring
	// window is what the peer may have outstanding. unacknowledged is the part of it already read.
	window, unacknowledged int
	// credit is what this side may still send.
	credit                      int
	readErr, writeErr           error
	readDeadline, writeDeadline deadline
}

func newStream(mux *Mux, id uint32) *Stream {
	s := &Stream{mux: mux, id: id, window: initialWindow, credit: initialWindow}
	s.changed.L = &s.mu
	return s
}

func (s *Stream) Read(p []byte) (int, error) {
	s.mu.Lock()
	for s.inbox.size == 0 && s.readErr == nil && !s.readDeadline.passed() {
		s.changed.Wait()
	}
	if s.inbox.size == 0 {
		defer s.mu.Unlock()
		return 0, orTimeout(s.readErr)
	}
	n := s.inbox.pop(p)
	credit := s.acknowledge(n)
	s.mu.Unlock()
	if credit > 0 {
		_ = s.mux.send(frameCredit, s.id, credit, nil) // The next read reports a lost link.
	}
	return n, nil
}

// acknowledge returns the credit to send for n more bytes read, which is mostly none yet.
func (s *Stream) acknowledge(n int) int {
	if s.unacknowledged += n; s.unacknowledged < s.window/2 || s.readErr != nil {
		return 0
	}
	credit := s.unacknowledged
	s.unacknowledged = 0
	if s.window < maxWindow {
		if s.mux.allowance.Add(-int64(s.window)) < 0 {
			s.mux.allowance.Add(int64(s.window))
			return credit
		}
		credit += s.window
		s.window *= 2
	}
	return credit
}

func (s *Stream) Write(p []byte) (written int, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	for written < len(p) {
		n, err := s.reserve(len(p) - written)
		if err != nil {
			return written, err
		}
		kind := frameData
		if s.unannounced {
			kind, s.unannounced = frameOpen, false
		}
		if err := s.mux.send(kind, s.id, n, p[written:written+n]); err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

func (s *Stream) reserve(wanted int) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.credit == 0 && s.writeErr == nil && !s.writeDeadline.passed() {
		s.changed.Wait()
	}
	if s.credit == 0 || s.writeErr != nil {
		return 0, orTimeout(s.writeErr)
	}
	n := min(wanted, s.credit, maxFrame)
	s.credit -= n
	return n, nil
}

// CloseWrite tells the peer that no more bytes are coming.
func (s *Stream) CloseWrite() error {
	s.finish(nil, io.ErrClosedPipe)
	return s.mux.send(frameCloseWrite, s.id, 0, nil)
}

// Close ends both directions. The peer can still read what was written.
func (s *Stream) Close() error {
	s.mu.Lock()
	again := errors.Is(s.readErr, net.ErrClosed)
	s.readErr, s.writeErr, s.inbox = net.ErrClosed, net.ErrClosed, ring{}
	s.mux.allowance.Add(int64(s.window - initialWindow))
	s.window = initialWindow
	s.changed.Broadcast()
	s.mu.Unlock()
	if again {
		return nil
	}
	s.mux.forget(s.id)
	_ = s.mux.send(frameClose, s.id, 0, nil) // A link that has ended has closed it too.
	return nil
}

func (s *Stream) deliver(payload []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readErr != nil {
		return nil
	}
	if s.unacknowledged+s.inbox.size+len(payload) > s.window {
		return violation("stream %d overran its window", s.id)
	}
	s.inbox.push(payload, s.window)
	s.changed.Broadcast()
	return nil
}

func (s *Stream) grant(credit int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.credit += credit; s.credit > maxWindow {
		return violation("stream %d was given more credit than any window holds", s.id)
	}
	s.changed.Broadcast()
	return nil
}

// finish ends the directions whose error is not nil. The first cause of each stays.
func (s *Stream) finish(readErr, writeErr error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readErr == nil {
		s.readErr = readErr
	}
	if s.writeErr == nil {
		s.writeErr = writeErr
	}
	s.changed.Broadcast()
}

func orTimeout(err error) error {
	if err == nil {
		return os.ErrDeadlineExceeded
	}
	return err
}

// deadline ends a wait on a stream. net/http needs that of any connection that it serves.
type deadline struct {
	at    time.Time
	alarm *time.Timer
}

func (d *deadline) passed() bool { return !d.at.IsZero() && !time.Now().Before(d.at) }

func (s *Stream) arm(at time.Time, deadlines ...*deadline) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range deadlines {
		if d.alarm != nil {
			d.alarm.Stop()
		}
		if *d = (deadline{at: at}); !at.IsZero() {
			d.alarm = time.AfterFunc(time.Until(at), func() { s.finish(nil, nil) })
		}
	}
	return nil
}

// SetDeadline bounds waits in both directions.
func (s *Stream) SetDeadline(at time.Time) error { return s.arm(at, &s.readDeadline, &s.writeDeadline) }

// SetReadDeadline bounds the wait for bytes.
func (s *Stream) SetReadDeadline(at time.Time) error { return s.arm(at, &s.readDeadline) }

// SetWriteDeadline bounds the wait for the peer to make room.
func (s *Stream) SetWriteDeadline(at time.Time) error { return s.arm(at, &s.writeDeadline) }

// LocalAddr names the link, which has no addresses.
func (s *Stream) LocalAddr() net.Addr { return Address{Net: "link"} }

// RemoteAddr names the link, which has no addresses.
func (s *Stream) RemoteAddr() net.Addr { return Address{Net: "link"} }
