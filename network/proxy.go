package network

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// environmentProxy reads the proxy variables as curl and git do. SSH has never heeded them.
func environmentProxy() func(Endpoint) (*url.URL, error) {
	config := httpproxy.FromEnvironment()
	config.HTTPProxy = cmp.Or(config.HTTPProxy, os.Getenv("ALL_PROXY"), os.Getenv("all_proxy"))
	config.HTTPSProxy = cmp.Or(config.HTTPSProxy, os.Getenv("ALL_PROXY"), os.Getenv("all_proxy"))
	proxyFor := config.ProxyFunc()
	return func(to Endpoint) (via *url.URL, err error) {
		switch {
		case to.Port == portSSH || to.Host == HostAlias || onLoopback(to.Host):
		case to.Port == portHTTP:
			via, err = proxyFor(&url.URL{Scheme: "http", Host: to.String()})
		default:
			via, err = proxyFor(&url.URL{Scheme: "https", Host: to.String()})
		}
		return via, err
	}
}

// upstream is an open connection to the outside.
type upstream struct {
	net.Conn
	// forward is set when the far end is an HTTP proxy that takes plain requests, not a tunnel.
	forward *forwarding
}

// forwarding is what a plain request needs to pass through a proxy.
type forwarding struct {
	origin, authorization string
}

// dialProxy reaches target, a name or a checked address, through the host's proxy.
func (o Outside) dialProxy(ctx context.Context, via *url.URL, target Endpoint) (upstream, error) {
	if via.Scheme == "socks5" || via.Scheme == "socks5h" {
		conn, err := o.dialSOCKS(ctx, via, target)
		return upstream{Conn: conn}, err
	}
	server, err := EndpointOf(via.String())
	if err != nil {
		return upstream{}, err
	}
	conn, err := o.Dial(ctx, "tcp", server.String())
	if err != nil {
		return upstream{}, err
	}
	if via.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: server.Host, MinVersion: tls.VersionTLS12})
	}
	// Most proxies refuse to CONNECT to port 80.
	if target.Port == portHTTP {
		return upstream{Conn: conn, forward: &forwarding{origin: "http://" + target.String(), authorization: proxyAuthorization(via)}}, nil
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := connectThrough(conn, target, proxyAuthorization(via)); err != nil {
		_ = conn.Close()
		return upstream{}, err
	}
	return upstream{Conn: conn}, nil
}

// proxyAuthorization is a whole header line, or nothing.
func proxyAuthorization(via *url.URL) string {
	if via.User == nil {
		return ""
	}
	password, _ := via.User.Password()
	return "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)) + "\r\n"
}

func connectThrough(conn net.Conn, target Endpoint, authorization string) error {
	if _, err := fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n%s\r\n", target, authorization); err != nil {
		return err
	}
	// One byte at a time, since what follows the answer belongs to the tunnel.
	head, err := readHeaders(bufio.NewReader(oneByteReader{conn}))
	if err != nil {
		return err
	}
	answer, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(head)), &http.Request{Method: http.MethodConnect})
	if err != nil {
		return err
	}
	_ = answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	return nil
}

type oneByteReader struct{ conn net.Conn }

func (r oneByteReader) Read(p []byte) (int, error) { return r.conn.Read(p[:1]) }

// dialSOCKS returns the bare connection, as the library's wrapper cannot pass on the end of the client's bytes.
func (o Outside) dialSOCKS(ctx context.Context, via *url.URL, target Endpoint) (net.Conn, error) {
	conn, err := o.Dial(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "1080")))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	dialer, err := proxy.FromURL(via, dialed{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", target.String())
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

type dialed struct{ conn net.Conn }

func (d dialed) Dial(string, string) (net.Conn, error) { return d.conn, nil }
