package network

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

// world stands in for the internet. Names resolve from a table, every dial is recorded, and each
// leads to a server of the test's own on loopback, whatever address was asked for.
type world struct {
	*Gateway

	logPath string

	mu               sync.Mutex
	names            map[string][]string
	resolved, dialed []string
}

const publicAddress = "93.184.216.34"

func newWorld(t *testing.T, access Access, server net.Addr) *world {
	w := &world{logPath: filepath.Join(t.TempDir(), "net.jsonl"), names: map[string][]string{}}
	log, err := OpenLog(w.logPath)
	if err != nil {
		t.Fatal(err)
	}
	w.Gateway = NewGateway(access, log)
	t.Cleanup(func() {
		w.Close()
		if err := log.Close(); err != nil {
			t.Error(err)
		}
	})
	w.Outside = Outside{
		Resolve: w.resolve,
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			w.mu.Lock()
			w.dialed = append(w.dialed, address)
			w.mu.Unlock()
			return new(net.Dialer).DialContext(ctx, network, server.String())
		},
		Proxy:   func(Endpoint) (*url.URL, error) { return nil, nil },
		Subnets: func() ([]netip.Prefix, error) { return []netip.Prefix{netip.MustParsePrefix("93.184.100.0/24")}, nil },
	}
	return w
}

func (w *world) resolve(_ context.Context, name string) ([]netip.Addr, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.resolved = append(w.resolved, name)
	spelled, known := w.names[name]
	if !known {
		spelled = []string{publicAddress}
	}
	var addresses []netip.Addr
	for _, address := range spelled {
		addresses = append(addresses, netip.MustParseAddr(address))
	}
	return addresses, nil
}

func (w *world) seen() (resolved, dialed []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.resolved), slices.Clone(w.dialed)
}

func (w *world) events(t *testing.T) []Event {
	t.Helper()
	events, err := ReadLog(w.logPath)
	if err != nil {
		t.Fatal(err)
	}
	return events
}

// open connects as a program in a container would, or returns the refusal.
func (w *world) open(t *testing.T, to Endpoint) (*net.TCPConn, *RefusedError) {
	t.Helper()
	tunnel, err := w.Connect(t.Context(), to)
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		return nil, refused
	}
	if err != nil {
		t.Fatal(err)
	}
	return dial(t, listen(t, func(client *net.TCPConn) { tunnel.Relay(client) })), nil
}

func (w *world) mustOpen(t *testing.T, to Endpoint) *net.TCPConn {
	t.Helper()
	conn, refused := w.open(t, to)
	if refused != nil {
		t.Fatal(refused)
	}
	return conn
}

// exchange sends everything, and returns all that comes back.
func exchange(conn *net.TCPConn, send string) string {
	go func() {
		_, _ = io.WriteString(conn, send) // A refusal may come before the end.
		_ = conn.CloseWrite()
	}()
	got, _ := io.ReadAll(conn)
	return string(got)
}

func listen(t *testing.T, serve func(*net.TCPConn)) net.Addr {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			go func() {
				serve(conn)
				_ = conn.Close()
			}()
		}
	}()
	return listener.Addr()
}

func dial(t *testing.T, address net.Addr) *net.TCPConn {
	t.Helper()
	conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address.String())))
	if err == nil {
		err = conn.SetDeadline(time.Now().Add(time.Minute))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func echo(conn *net.TCPConn) { _, _ = io.Copy(conn, conn) }

func expect(t *testing.T, conn io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func send(t *testing.T, conn io.Writer, text string) {
	t.Helper()
	if _, err := io.WriteString(conn, text); err != nil {
		t.Fatal(err)
	}
}
