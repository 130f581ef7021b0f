package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/box"
	"github.com/cordon/cordon/internal/testenv"
)

// portServer listens on the box's own localhost. It answers HTTP with its name, and echoes after
// an upgrade. On the next port it speaks first.
const portServer = `
const [name, host, port] = process.argv.slice(2)
require('http').createServer((_, response) => response.end(name))
  .on('upgrade', (_, socket) => { socket.write('HTTP/1.1 101 Switching Protocols\r\n\r\n'); socket.pipe(socket) })
  .listen(port, host, () => require('net').createServer(socket => socket.end('220 ' + name)).listen(port - 1, host, () => console.log('ready')))
`

func portForward(t *testing.T, env *testenv.Env, args ...string) (*exec.Cmd, []*box.Forward) {
	t.Helper()
	cmd, line, _ := netStart(t, env, "forwards", append([]string{"port", "--json"}, args...)...)
	return cmd, testenv.JSON[struct{ Forwards []*box.Forward }](t, line).Forwards
}

func portDial(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err == nil {
		err = conn.SetDeadline(time.Now().Add(testenv.Patience))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// portPair finds a free port of the host's loopback whose lower neighbour is free too.
func portPair(t *testing.T) int {
	t.Helper()
	for port := 10001 + os.Getpid()%4000*2; ; port += 2 {
		upper, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			continue
		}
		lower, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port-1))
		if upper.Close(); err == nil {
			lower.Close()
			return port
		}
	}
}

func TestPorts(t *testing.T) {
	t.Parallel()
	testenv.NeedProgram(t, "curl")
	env := testenv.New(t)
	repo := testenv.ServeRepo(t, testenv.Files{"package.json": "{}", "server.js": portServer})
	number := portPair(t)
	port, greeter := fmt.Sprint(number), fmt.Sprint(number-1)
	for name, host := range map[string]string{"one": "localhost", "two": "::1"} {
		env.Create(t, repo.URL, "--name", name)
		netStart(t, env, "ready", "exec", name, "--", "node", "server.js", name, host, port)
	}
	get := func(url string) string { return env.Run(t, "curl", "-s", "--noproxy", "*", url).Stdout }

	first, one := portForward(t, env, "one", port, greeter)
	if got := get("http://two.localhost:" + port); !strings.Contains(got, "cordon port two") {
		t.Errorf("a box that is not forwarded gave %q", got)
	}
	second, two := portForward(t, env, "two", port, greeter)
	for url, want := range map[string]string{
		"http://one.localhost:" + port: "one", one[0].URL: "one", "http://localhost:" + port: "one",
		"http://two.localhost:" + port: "two", two[0].URL: "two", "http://" + two[0].Address: "two",
	} {
		if got := get(url); got != want {
			t.Errorf("%s gave %q; want %q", url, got, want)
		}
	}
	if greeting, err := io.ReadAll(portDial(t, one[1].Address)); string(greeting) != "220 one" {
		t.Errorf("a server that speaks first gave %q, %v", greeting, err)
	}

	if got := env.Run(t, "curl", "-s", "--http0.9", "--noproxy", "*", two[1].URL).Stdout; strings.Contains(got, "one") {
		t.Errorf("one box answered for another: %q", got)
	}

	socket := portDial(t, one[0].Address)
	fmt.Fprint(socket, "GET / HTTP/1.1\r\nHost: two.localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	frames := bufio.NewScanner(socket)
	netAwait(t, frames, "101")
	fmt.Fprintln(socket, "a frame")
	netAwait(t, frames, "a frame")

	env.Cordon(t, "port", "two", port+":"+port).Want(t, 5, "0:"+port)
	env.Cordon(t, "port", "two", "0.0.0.0:"+port+":"+port).Want(t, 2, "loopback")

	if err := first.Process.Signal(os.Interrupt); err != nil || first.Wait() != nil {
		t.Fatalf("the forward did not end in good order: %v", err)
	}
	testenv.Eventually(t, "the second forward takes the port over", func() bool { return get(two[0].URL) == "two" })
	env.Must(t, "destroy", "two", "--force")
	if err := second.Wait(); err != nil {
		t.Errorf("the forward of a destroyed box ended with %v", err)
	}
}
