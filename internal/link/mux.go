// Package link is the protocol between the host and a container's guest: many streams over the
// container's stdio, and the requests that travel on them.
//
// The host treats the guest as hostile. Every frame, stream and buffer is bounded, and a peer that
// breaks a bound loses the link.
package link

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/cordon/cordon/internal/fault"
)

// A frame is a kind, a stream id and a size, then that many bytes if the kind carries any.
const (
	frameOpen       byte = iota + 1 // starts a stream, with its first bytes
	frameData                       // more bytes
	frameCredit                     // the receiver has room for size more bytes
	frameCloseWrite                 // the sender has no more bytes
	frameClose                      // the sender will neither write nor read
	frameAbort                      // the guest is leaving, and the bytes say which limit was hit

	headerSize = 9
)

// What a peer can make the other side hold.
const (
	maxFrame = 128 << 10
	// A stream's window starts small, and grows from a shared allowance as its reader keeps up.
	initialWindow   = 32 << 10
	maxWindow       = 2 << 20
	windowAllowance = 16 << 20
	// MaxGuestStreams bounds the lookups and connections that a container has open at once.
	MaxGuestStreams = 512
	maxHostStreams  = 1 << 14
	maxAbortReason  = 512
)

// ErrLost is the cause of every failure that comes from the end of the link.
var ErrLost = errors.New("the container stopped")

// Side says which end of the link a Mux is.
type Side uint32

// The two ends. Their values are the parity of the stream ids that each chooses.
const (
	Guest Side = 0
	Host  Side = 1
)

// Mux carries streams over one transport.
type Mux struct {
	transport io.ReadWriteCloser
	side      Side
	lastID    atomic.Uint32
	allowance atomic.Int64
	handlers  chan struct{}

	writing sync.Mutex
	frame   []byte

	mu      sync.Mutex
	streams map[uint32]*Stream
	cause   error
	done    chan struct{}
}

// NewMux starts one end of a link. Each stream that the peer opens is given to handle, in its own
// goroutine, and is closed when handle returns.
func NewMux(transport io.ReadWriteCloser, side Side, handle func(*Stream)) *Mux {
	limit := MaxGuestStreams
	if side == Guest {
		limit = maxHostStreams
	}
	m := &Mux{
		transport: transport, side: side, handlers: make(chan struct{}, limit),
		streams: map[uint32]*Stream{}, done: make(chan struct{}),
	}
	m.lastID.Store(uint32(side))
	m.allowance.Store(windowAllowance)
	go func() { m.end(m.receive(handle)) }()
	return m
}

// Open starts a stream. The peer learns of it with the first write.
func (m *Mux) Open() (*Stream, error) {
	stream := newStream(m, m.lastID.Add(2))
	stream.unannounced = true
	return stream, m.add(stream)
}

// Done is closed when the link has ended.
func (m *Mux) Done() <-chan struct{} { return m.done }

// Err says why the link ended. It is nil until then.
func (m *Mux) Err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.cause
}

// Close ends the link and all its streams.
func (m *Mux) Close() { m.end(ErrLost) }

// Abort tells the peer which limit is ending the link.
func (m *Mux) Abort(reason string) error {
	reason = reason[:min(len(reason), maxAbortReason)]
	return m.send(frameAbort, 0, len(reason), []byte(reason))
}

func (m *Mux) end(cause error) {
	m.mu.Lock()
	if m.cause != nil {
		m.mu.Unlock()
		return
	}
	m.cause = cause
	streams := m.streams
	m.streams = nil
	close(m.done)
	m.mu.Unlock()
	for _, stream := range streams {
		stream.finish(cause, cause)
	}
	_ = m.transport.Close() // The link is over either way.
}

func (m *Mux) add(stream *Stream) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cause != nil {
		return m.cause
	}
	if m.streams[stream.id] != nil {
		return violation("stream %d is opened twice", stream.id)
	}
	m.streams[stream.id] = stream
	return nil
}

func (m *Mux) find(id uint32) *Stream {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.streams[id]
}

func (m *Mux) forget(id uint32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.streams, id)
}

func (m *Mux) send(kind byte, id uint32, size int, payload []byte) error {
	m.writing.Lock()
	defer m.writing.Unlock()
	// One write for each frame: the engine forwards every write on its own.
	m.frame = binary.BigEndian.AppendUint32(append(m.frame[:0], kind), id)
	m.frame = append(binary.BigEndian.AppendUint32(m.frame, uint32(size)), payload...)
	if _, err := m.transport.Write(m.frame); err != nil {
		return ErrLost
	}
	return nil
}

// receive reads frames until the link ends. It never waits for a stream's reader, so a stalled
// stream cannot hold up another.
func (m *Mux) receive(handle func(*Stream)) error {
	in := bufio.NewReaderSize(m.transport, 2*maxFrame)
	for {
		header, err := take(in, headerSize)
		if err != nil {
			return ErrLost
		}
		kind, id, size := header[0], binary.BigEndian.Uint32(header[1:]), int(binary.BigEndian.Uint32(header[5:]))
		var payload []byte
		if kind == frameOpen || kind == frameData || kind == frameAbort {
			if size > maxFrame {
				return violation("a frame has %d bytes", size)
			}
			if payload, err = take(in, size); err != nil {
				return ErrLost
			}
		}
		if kind == frameOpen {
			err = m.accept(id, payload, handle)
		} else {
			err = m.dispatch(kind, id, size, payload)
		}
		if err != nil {
			return err
		}
	}
}

func (m *Mux) accept(id uint32, first []byte, handle func(*Stream)) error {
	if Side(id%2) == m.side {
		return violation("stream %d is not the peer's to open", id)
	}
	stream := newStream(m, id)
	if err := stream.deliver(first); err != nil {
		return err
	}
	select {
	case m.handlers <- struct{}{}:
	default:
		return m.send(frameClose, id, 0, nil)
	}
	if err := m.add(stream); err != nil {
		return err
	}
	go func() {
		handle(stream)
		_ = stream.Close() // It fails only once the link has ended.
		<-m.handlers
	}()
	return nil
}

func (m *Mux) dispatch(kind byte, id uint32, size int, payload []byte) error {
	switch stream := m.find(id); {
	case kind == frameAbort:
		return fault.New(fault.Limit, "%w: %s", ErrLost, payload[:min(len(payload), maxAbortReason)])
	case kind < frameData || kind > frameClose:
		return violation("a frame is of the unknown kind %d", kind)
	case stream == nil:
		// Closed on this side, while the frame was on its way.
	case kind == frameData:
		return stream.deliver(payload)
	case kind == frameCredit:
		return stream.grant(size)
	case kind == frameCloseWrite:
		stream.finish(io.EOF, nil)
	default:
		stream.finish(io.EOF, io.ErrClosedPipe)
	}
	return nil
}

// take returns the next n bytes without copying them. They are good until the next read.
func take(in *bufio.Reader, n int) ([]byte, error) {
	next, err := in.Peek(n)
	if err != nil {
		return nil, err
	}
	_, err = in.Discard(n)
	return next, err
}

func violation(format string, args ...any) error {
	return fmt.Errorf("%w: it broke the link's protocol: %s", ErrLost, fmt.Sprintf(format, args...))
}
