//go:build linux

package sensor

import (
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/cordon/cordon/inspect/watch"
)

// Lookup notes a DNS question. The client must still be waiting for the answer.
func (s *Sensor) Lookup(host string, client net.Addr) {
	if s != nil {
		s.asked(watch.Lookup, host, client)
	}
}

// Connect notes a connection that the client is still waiting for. Write what the client sends to
// the result, which looks for decoys' values in the start of it.
func (s *Sensor) Connect(host string, port uint16, client net.Addr) io.Writer {
	if s == nil {
		return io.Discard
	}
	return &search{
		room: maxSearched, secrets: s.decoys.secrets,
		found: s.asked(watch.Connect, net.JoinHostPort(host, strconv.Itoa(int(port))), client),
	}
}

// asked reports a request, and returns a way to report a decoy that leaves with it.
func (s *Sensor) asked(kind watch.Kind, target string, client net.Addr) (sent func(decoy string)) {
	pid := holderOf(socketAt(client))
	sent = func(decoy string) { s.tell(pid, watch.Event{Kind: watch.DecoySent, Decoy: decoy, Target: target}) }
	s.tell(pid, watch.Event{Kind: kind, Target: target})
	for _, decoy := range s.decoys.secrets.find(strings.ReplaceAll(target, ".", "")) {
		sent(decoy)
	}
	return sent
}

// socketAt names the socket with a local address as /proc/PID/fd does, or returns nothing.
func socketAt(local net.Addr) string {
	const localField, inodeField = 1, 9
	_, port, _ := net.SplitHostPort(local.String())
	suffix := fmt.Sprintf(":%04X", number(port))
	for _, table := range []string{local.Network(), local.Network() + "6"} {
		sockets, _ := os.ReadFile("/proc/net/" + table)
		for line := range strings.Lines(string(sockets)) {
			fields := strings.Fields(line)
			if len(fields) > inodeField && strings.HasSuffix(fields[localField], suffix) && fields[inodeField] != "0" {
				return "socket:[" + fields[inodeField] + "]"
			}
		}
	}
	return ""
}

// holderOf returns the newest process that has a socket open, or zero.
func holderOf(socket string) int {
	if socket == "" {
		return 0
	}
	for _, pid := range newestFirst() {
		for _, fd := range namesIn(procPath(pid, "fd")) {
			if target, _ := os.Readlink(procPath(pid, "fd/"+fd)); target == socket {
				return pid
			}
		}
	}
	return 0
}
