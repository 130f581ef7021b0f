//go:build linux

package guest

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/link"
)

// acceptPatience is how long a connection waits for the host to take it up.
const acceptPatience = 10 * time.Second

// dial joins a stream to a server inside the container.
func dial(stream *link.Stream, to link.Address) {
	conn, err := net.DialTimeout(to.Net, to.Addr, acceptPatience)
	if link.Answer(stream, link.None{}, err) == nil {
		relay(stream, conn)
	} else if conn != nil {
		conn.Close()
	}
}

func relay(stream link.Conn, conn net.Conn) {
	defer conn.Close()
	switch conn := conn.(type) {
	case *net.TCPConn:
		link.Relay(stream, prompt{conn})
	case link.Conn:
		link.Relay(stream, conn)
	}
}

// prompt acknowledges what it reads at once. A program that makes several small writes, as git
// does, would otherwise wait 40 ms for the kernel's delayed answer to the first.
type prompt struct{ *net.TCPConn }

func (p prompt) Read(into []byte) (int, error) {
	if raw, err := p.SyscallConn(); err == nil {
		// The option does not last, and without it the connection is only slower.
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) })
	}
	return p.TCPConn.Read(into)
}

// waitingRoom holds connections that were announced to the host, until it comes for them.
type waitingRoom struct {
	mu    sync.Mutex
	last  uint64
	conns map[uint64]net.Conn
}

// listen announces each connection on the stream, until the host closes it.
func (w *waitingRoom) listen(stream *link.Stream, on link.Address) {
	listener, err := net.Listen(on.Net, on.Addr)
	if err != nil {
		_ = link.Answer(stream, link.None{}, err)
		return
	}
	defer listener.Close()
	go func() {
		_, _ = io.Copy(io.Discard, stream)
		listener.Close()
	}()
	err = link.Answer(stream, link.Address{Net: on.Net, Addr: listener.Addr().String()}, nil)
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			err = link.Send(stream, w.admit(conn))
		}
	}
}

func (w *waitingRoom) accept(stream *link.Stream, number uint64) {
	conn := w.take(number)
	if conn == nil {
		_ = link.Answer(stream, link.None{}, errors.New("the connection waited too long"))
		return
	}
	_ = link.Answer(stream, link.None{}, nil) // If this fails, so does the relay.
	relay(stream, conn)
}

func (w *waitingRoom) admit(conn net.Conn) uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.conns == nil {
		w.conns = map[uint64]net.Conn{}
	}
	w.last++
	number := w.last
	w.conns[number] = conn
	time.AfterFunc(acceptPatience, func() {
		if forgotten := w.take(number); forgotten != nil {
			forgotten.Close()
		}
	})
	return number
}

func (w *waitingRoom) take(number uint64) net.Conn {
	w.mu.Lock()
	defer w.mu.Unlock()
	conn := w.conns[number]
	delete(w.conns, number)
	return conn
}
