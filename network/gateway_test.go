package network

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/policy"
)

func get(host string) string { return "GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n" }

// hello is the first flight of a real TLS client.
func hello(t *testing.T, name string) string {
	t.Helper()
	var sent strings.Builder
	client := tls.Client(recordingConn{sent: &sent}, &tls.Config{ServerName: name})
	if err := client.Handshake(); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return sent.String()
}

type recordingConn struct {
	net.Conn
	sent io.Writer
}

func (c recordingConn) Read([]byte) (int, error)    { return 0, io.EOF }
func (c recordingConn) Write(p []byte) (int, error) { return c.sent.Write(p) }

func TestEveryPolicyAndPhase(t *testing.T) {
	endpoints := map[string]Endpoint{
		"git": {"git.test", 443}, "registry": {"registry.test", 443}, "mirror": {"mirror.test", 443}, "rule": {"allowed.test", 443},
		"alias": {HostAlias, 3000}, "public": {"public.test", 443},
		// No policy reaches these.
		"denied": {"denied.test", 443}, "rebound": {"rebound.test", 443}, "intranet": {"intranet.test", 443},
		"loopback": {"localhost", 3000}, "other port": {HostAlias, 3001}, "private address": {"10.0.0.9", 443},
	}
	addresses := map[string][]string{
		"git.test": {"10.0.0.1"}, "mirror.test": {"10.0.0.2"}, "registry.test": {"203.0.113.1"},
		"rebound.test": {"10.0.0.3"}, "intranet.test": {"192.168.0.1"},
	}
	server := listen(t, echo)
	for _, test := range []struct {
		network policy.Network
		phase   policy.Phase
		reaches string
	}{
		{policy.Offline, policy.PhaseClone, "git"},
		{policy.Offline, policy.PhaseToolchain, "registry mirror"},
		{policy.Offline, policy.PhaseFetch, "registry mirror rule alias"},
		{policy.Offline, policy.PhaseScripts, ""},
		{policy.Offline, policy.PhaseRun, ""},
		{policy.CloneThenCut, policy.PhaseClone, "git"},
		{policy.CloneThenCut, policy.PhaseToolchain, "registry mirror"},
		{policy.CloneThenCut, policy.PhaseFetch, "registry mirror rule alias public"},
		{policy.CloneThenCut, policy.PhaseScripts, "registry mirror rule alias public"},
		{policy.CloneThenCut, policy.PhaseRun, ""},
		{policy.Allowlist, policy.PhaseClone, "git"},
		{policy.Allowlist, policy.PhaseToolchain, "registry mirror"},
		{policy.Allowlist, policy.PhaseFetch, "registry mirror rule alias"},
		{policy.Allowlist, policy.PhaseScripts, "rule alias"},
		{policy.Allowlist, policy.PhaseRun, "rule alias"},
		{policy.Offline, policy.PhaseAgent, "mirror rule alias"},
		{"", policy.PhaseRun, ""},
		{policy.Allowlist, "", ""},
	} {
		for name, to := range endpoints {
			t.Run(fmt.Sprint(test.network, "/", test.phase, "/", name), func(t *testing.T) {
				w := newWorld(t, Access{
					Network: test.network, Phase: test.phase,
					GitHosts: []Endpoint{endpoints["git"]}, Registries: []Endpoint{endpoints["registry"]}, Mirrors: []Endpoint{endpoints["mirror"]},
					Allow: rules(t, "allowed.test", "rebound.test", "denied.test", HostAlias+":3000"), Deny: rules(t, "denied.test"),
				}, server)
				w.names = addresses
				want := slices.Contains(strings.Fields(test.reaches), name)
				_, refused := w.open(t, to)
				if _, dialed := w.seen(); (refused == nil) != want || (len(dialed) > 0) != want {
					t.Fatalf("refusal: %v; dialed: %v", refused, dialed)
				}
				if events := w.events(t); len(events) != 1 || events[0].Allowed != want || events[0].Phase != test.phase || events[0].Target() != to.String() {
					t.Errorf("the log has %+v", events)
				}
				if want {
					checkNames(t, w, to)
				}
			})
		}
	}
}

// checkNames holds that an allowed connection serves its own name and no other.
func checkNames(t *testing.T, w *world, to Endpoint) {
	t.Helper()
	for _, own := range []string{get(to.String()), hello(t, to.Host)} {
		if got := exchange(w.mustOpen(t, to), own); got != own {
			t.Errorf("sent %.40q, and %.40q arrived", own, got)
		}
	}
	for _, other := range []string{get("other.test"), hello(t, "other.test")} {
		start := time.Now()
		got := exchange(w.mustOpen(t, to), other)
		if refused := w.Refused(start); got != "" || len(refused) != 1 || !strings.Contains(refused[0].Reason, "other.test") {
			t.Errorf("%.40q arrived, and the refusals are %+v", got, refused)
		}
	}
}

func TestNoRefusedNameReachesAResolver(t *testing.T) {
	denying := allowing(t, "*.test")
	denying.Deny = rules(t, "*.leak.test")
	for name, access := range map[string]Access{
		"zero": {}, "empty allowlist": allowing(t), "other rules": allowing(t, "leak.test", "0.0.0.0/0", "@registries"), "denied": denying,
	} {
		w := newWorld(t, access, nil)
		_, looked := w.Lookup("c2VjcmV0.leak.test.")
		_, refused := w.open(t, Endpoint{"c2VjcmV0.leak.test", 443})
		if resolved, dialed := w.seen(); looked || refused == nil || len(resolved)+len(dialed) > 0 || len(w.events(t)) != 2 {
			t.Errorf("%s: resolved %v, dialed %v, logged %+v", name, resolved, dialed, w.events(t))
		}
	}
}

func TestLookupNamesPortsAndResolvesNothing(t *testing.T) {
	w := newWorld(t, allowing(t, "db.test:5432", "*.test:22"), nil)
	ports, allowed := w.Lookup("DB.test.")
	if resolved, _ := w.seen(); !allowed || !slices.Equal(ports, []uint16{22, 80, 443, 5432}) || len(resolved) > 0 {
		t.Errorf("got %v, %v, and resolved %v", ports, allowed, resolved)
	}
}

func TestEachConnectionDialsTheAddressJustChecked(t *testing.T) {
	w := newWorld(t, allowing(t, "cdn.test"), listen(t, echo))
	for _, answer := range [][]string{{"93.184.216.1"}, {"10.0.0.1", "93.184.216.2"}, {"127.0.0.1"}} {
		w.names["cdn.test"] = answer
		_, _ = w.open(t, Endpoint{"cdn.test", 443})
	}
	if resolved, dialed := w.seen(); len(resolved) != 3 || !slices.Equal(dialed, []string{"93.184.216.1:443", "93.184.216.2:443"}) {
		t.Errorf("resolved %v, dialed %v", resolved, dialed)
	}
}

func TestAddressRanges(t *testing.T) {
	const (
		public = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.255.255 169.255.0.0 " +
			"172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0 223.255.255.255 93.184.101.0 " +
			"2606:4700::1 2001:200:: ::ffff:1.0.0.0 64:ff9b::100:0 "
		named   = "192.0.2.0 198.51.100.255 203.0.113.7 198.18.0.0 198.19.255.255 2001:db8::1 "
		ruled   = "10.0.0.0 10.255.255.255 ::ffff:10.0.0.1 64:ff9b::a00:1 fd00::1 93.184.100.7 "
		private = "0.0.0.0 127.0.0.1 127.255.255.255 100.64.0.0 100.127.255.255 169.254.0.0 169.254.255.255 172.16.0.0 172.31.255.255 " +
			"192.168.0.0 192.168.255.255 192.0.0.1 224.0.0.0 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::7f00:1 " +
			"fc00:: fe80::1%eth0 fec0::1 ff02::1 2002:7f00:1:: 2001::1 64:ff9b:1::1 "
	)
	server := listen(t, echo)
	for name, test := range map[string]struct {
		access  Access
		reaches string
	}{
		"any public host": {Access{Network: policy.CloneThenCut, Phase: policy.PhaseScripts}, public},
		"a linked host":   {Access{Phase: policy.PhaseClone, FollowLinks: true}, public},
		"a named host":    {allowing(t, "a.test", "0.0.0.0/0", "::/0", "127.0.0.0/8"), public + named},
		"with ranges":     {allowing(t, "a.test", "10.0.0.0/8", "fd00::/8", "93.184.100.0/24"), public + named + ruled},
	} {
		w := newWorld(t, test.access, server)
		for address := range strings.FieldsSeq(public + named + ruled + private) {
			w.names["a.test"] = []string{address}
			if _, refused := w.open(t, Endpoint{"a.test", 443}); (refused == nil) != slices.Contains(strings.Fields(test.reaches), address) {
				t.Errorf("%s at %s: the refusal is %v", name, address, refused)
			}
		}
	}
}

func TestDenyClosesOpenConnections(t *testing.T) {
	access := allowing(t, "*.test")
	w := newWorld(t, access, listen(t, echo))
	w.names["by-range.test"] = []string{"93.184.1.1"}
	conns := map[string]*net.TCPConn{}
	for _, host := range []string{"by-name.test", "by-range.test", "kept.test"} {
		conns[host] = w.mustOpen(t, Endpoint{host, 443})
	}
	access.Deny = rules(t, "by-name.test", "93.184.1.0/24")
	w.Update(access)
	for host, conn := range conns {
		if got := exchange(conn, "ping"); (got == "ping") != (host == "kept.test") {
			t.Errorf("%s answered %q", host, got)
		}
	}
}

func TestDenyDuringADialWins(t *testing.T) {
	w := newWorld(t, allowing(t, "a.test"), listen(t, echo))
	dial := w.Outside.Dial
	w.Outside.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		w.Update(allowing(t))
		return dial(ctx, network, address)
	}
	if _, refused := w.open(t, Endpoint{"a.test", 443}); refused == nil {
		t.Error("the connection outlived its rule")
	}
}

func TestASilentAddressDoesNotHoldUpTheNext(t *testing.T) {
	w := newWorld(t, allowing(t, "a.test"), listen(t, echo))
	w.names["a.test"] = []string{"2606:4700::1", publicAddress}
	dial := w.Outside.Dial
	w.Outside.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if strings.HasPrefix(address, "[") {
			<-ctx.Done()
		}
		return dial(ctx, network, address)
	}
	if got := exchange(w.mustOpen(t, Endpoint{"a.test", 443}), "ping"); got != "ping" {
		t.Errorf("got %q", got)
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	w := newWorld(t, allowing(t, "a.test"), nil)
	w.Outside.Dial = func(context.Context, string, string) (net.Conn, error) {
		conn, _ := net.Pipe()
		return conn, nil
	}
	var last *Tunnel
	for range MaxTunnels {
		var err error
		if last, err = w.Connect(t.Context(), Endpoint{"a.test", 443}); err != nil {
			t.Fatal(err)
		}
	}
	if _, refused := w.open(t, Endpoint{"a.test", 443}); refused == nil {
		t.Error("one more was allowed")
	}
	last.Close()
	w.mustOpen(t, Endpoint{"a.test", 443})
}

func TestEveryGrantIsListedWithItsOrigin(t *testing.T) {
	access := allowing(t, "a.test", "@registries")
	access.GitHosts, access.Registries, access.Mirrors = []Endpoint{{"git.test", 443}}, []Endpoint{{"r.test", 443}}, []Endpoint{{"localhost", 4873}}
	var listed []string
	for _, grant := range access.Grants() {
		listed = append(listed, grant.Rule.String()+" "+grant.Origin)
	}
	if want := []string{"a.test rule", "localhost:4873 @registries", "r.test:443 @registries"}; !slices.Equal(listed, want) {
		t.Errorf("got %q", listed)
	}
	if got := NewGateway(access, nil).Loopbacks(); !slices.Equal(got, access.Mirrors) {
		t.Errorf("the loopbacks are %v", got)
	}
}

func TestExplainNamesTheFlagThatWouldAllow(t *testing.T) {
	for _, test := range []struct {
		network policy.Network
		phase   policy.Phase
		to      Endpoint
		want    string
	}{
		{policy.Offline, policy.PhaseFetch, Endpoint{"a.test", 443}, "with --allow a.test"},
		{policy.Offline, policy.PhaseScripts, Endpoint{"a.test", 22}, "with --network allowlist --allow a.test:22"},
		{policy.CloneThenCut, policy.PhaseRun, Endpoint{"r.test", 443}, "with --network allowlist --allow @registries"},
		{policy.Allowlist, policy.PhaseRun, Endpoint{"localhost", 5432}, "cordon net allow demo host.cordon.internal:5432"},
	} {
		w := newWorld(t, Access{Network: test.network, Phase: test.phase, Registries: []Endpoint{{"r.test", 443}}}, nil)
		_, _ = w.open(t, test.to)
		if message, hint := Explain(w.Refused(time.Time{}), test.network, "demo"); !strings.Contains(message, test.to.String()) || !strings.Contains(hint, test.want) {
			t.Errorf("%s, %s: got %q, %q; want %q", test.network, test.phase, message, hint, test.want)
		}
	}
}
