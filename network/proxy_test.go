package network

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/cordon/cordon/policy"
)

// tellingProxy opens any tunnel, and sends down it the request that it was given.
func tellingProxy(conn *net.TCPConn) {
	head, _ := readHeaders(bufio.NewReader(conn))
	if strings.Contains(string(head), "blocked.test") {
		_, _ = io.WriteString(conn, "HTTP/1.1 403 Forbidden\r\n\r\n")
		return
	}
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%s", head)
}

func behindProxy(t *testing.T, access Access, scheme string, proxy func(*net.TCPConn)) *world {
	w := newWorld(t, access, listen(t, proxy))
	w.names["intranet.test"] = []string{"10.0.0.1"}
	w.Outside.Proxy = func(Endpoint) (*url.URL, error) { return url.Parse(scheme + "://me:hunter2@proxy.test:3128") }
	return w
}

func TestOnlyANamedHostIsLeftToTheProxy(t *testing.T) {
	w := behindProxy(t, Access{Network: policy.CloneThenCut, Phase: policy.PhaseFetch, Allow: rules(t, "named.test", "blocked.test")}, "http", tellingProxy)
	expect(t, w.mustOpen(t, Endpoint{"named.test", 443}), "CONNECT named.test:443 HTTP/1.1\r\nHost: named.test:443\r\nProxy-Authorization: Basic bWU6aHVudGVyMg==\r\n")
	if resolved, dialed := w.seen(); len(resolved) != 0 || dialed[0] != "proxy.test:3128" {
		t.Errorf("resolved %v, dialed %v", resolved, dialed)
	}
	expect(t, w.mustOpen(t, Endpoint{"any.test", 443}), "CONNECT "+publicAddress+":443 ")
	if _, refused := w.open(t, Endpoint{"intranet.test", 443}); refused == nil {
		t.Error("the proxy was asked for a private address")
	}
	_, err := w.Connect(t.Context(), Endpoint{"blocked.test", 443})
	if shown := fmt.Sprint(err, w.events(t)); err == nil || !strings.Contains(shown, "403") || strings.Contains(shown, "hunter2") {
		t.Errorf("a refusal by the proxy shows as %s", shown)
	}
}

func TestPlainHTTPIsForwardedByTheProxy(t *testing.T) {
	w := behindProxy(t, allowing(t, "a.test"), "http", echo)
	want := "GET http://a.test:80/ HTTP/1.1\r\nProxy-Authorization: Basic bWU6aHVudGVyMg==\r\nHost: a.test\r\n\r\n"
	if got := exchange(w.mustOpen(t, Endpoint{"a.test", 80}), get("a.test")+get("a.test")); got != want+want {
		t.Errorf("the proxy got %q", got)
	}
	if got := exchange(w.mustOpen(t, Endpoint{"a.test", 80}), "CONNECT a.test:22 HTTP/1.1\r\n\r\n"); got != "" {
		t.Errorf("the proxy got %q", got)
	}
}

func TestASOCKSProxy(t *testing.T) {
	w := behindProxy(t, allowing(t, "a.test"), "socks5", func(conn *net.TCPConn) {
		const greeting, request = 4, 13
		_, _ = io.CopyN(io.Discard, conn, greeting)
		_, _ = io.WriteString(conn, "\x05\x00")
		asked, _ := io.ReadAll(io.LimitReader(conn, request))
		_, _ = fmt.Fprintf(conn, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00%s", asked)
		_, _ = io.Copy(io.Discard, conn)
		_, _ = io.WriteString(conn, "the client has ended")
	})
	want := "\x05\x01\x00\x03\x06a.test\x01\xbb" + "the client has ended"
	if got := exchange(w.mustOpen(t, Endpoint{"a.test", 443}), ""); got != want {
		t.Errorf("%q arrived", got)
	}
}

func TestProxyVariables(t *testing.T) {
	for name, value := range map[string]string{"http_proxy": "", "https_proxy": "secure.test:1", "all_proxy": "socks5://all.test:2", "no_proxy": ".corp.test"} {
		t.Setenv(name, value)
		t.Setenv(strings.ToUpper(name), "")
	}
	proxyFor := environmentProxy()
	for to, want := range map[Endpoint]string{
		{"a.test", 443}: "secure.test:1", {"a.test", 8443}: "secure.test:1", {"a.test", 80}: "all.test:2",
		{"a.test", 22}: "", {"git.corp.test", 443}: "", {HostAlias, 3000}: "", {"127.0.0.1", 4873}: "",
	} {
		if via, err := proxyFor(to); err != nil || (via == nil) != (want == "") || via != nil && via.Host != want {
			t.Errorf("%s goes by %v, %v; want %q", to, via, err, want)
		}
	}
}
