//go:build linux

package guest

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"time"

	"github.com/cordon/cordon/internal/link"
)

// proxyAddress is below the ephemeral ports, and away from those that development servers take.
const proxyAddress = "127.0.0.1:31280"

// serveProxy serves programs that heed proxy variables, or that the DNS stub does not suit.
func (e *egress) serveProxy() error {
	listener, err := net.Listen("tcp", proxyAddress)
	if err != nil {
		return err
	}
	silent := log.New(io.Discard, "", 0)
	plain := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport: &http.Transport{
			DialContext:         func(ctx context.Context, _, address string) (net.Conn, error) { return e.dial(ctx, address) },
			DisableCompression:  true,
			MaxIdleConnsPerHost: 32,
			IdleConnTimeout:     5 * time.Second,
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { refuse(w, err) },
		ErrorLog:     silent,
	}
	server := &http.Server{ErrorLog: silent, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			e.tunnel(w, r)
		} else {
			plain.ServeHTTP(w, r)
		}
	})}
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, clientKey{}, conn.RemoteAddr())
	}
	go server.Serve(listener) //nolint:errcheck // it serves for as long as the guest lives
	return nil
}

// clientKey finds the address of the proxy's client in a context.
type clientKey struct{}

func (e *egress) dial(ctx context.Context, address string) (link.Conn, error) {
	host, spelledPort, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(spelledPort, 10, 16)
	if err != nil || port == 0 {
		return nil, &net.AddrError{Err: "bad port", Addr: address}
	}
	return e.connect(link.Egress{Host: host, Port: uint16(port)}, ctx.Value(clientKey{}).(net.Addr))
}

func (e *egress) tunnel(w http.ResponseWriter, r *http.Request) {
	stream, err := e.dial(r.Context(), r.Host)
	if err != nil {
		refuse(w, err)
		return
	}
	defer stream.Close()
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "HTTP/1.1 200 Connected\r\n\r\n"); err != nil {
		return
	}
	if _, err := io.CopyN(stream, buffered, int64(buffered.Reader.Buffered())); err == nil {
		relay(stream, conn)
	}
}

// refuse answers 403 whatever the cause: package managers retry a 502 for minutes.
func refuse(w http.ResponseWriter, err error) {
	http.Error(w, "cordon: "+err.Error(), http.StatusForbidden)
}
