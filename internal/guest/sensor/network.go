//go:build linux

package sensor

import (
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/inspect/watch"
)

// Asked notes a Lookup of a name, or a Connect to it. The client must still be waiting.
func (s *Sensor) Asked(kind watch.Kind, host string, port int, client net.Addr) {
	if s == nil {
		return
	}
	target := strings.TrimSuffix(host, ".")
	if kind == watch.Connect {
		target = net.JoinHostPort(target, strconv.Itoa(port))
	}
	pid := holderOf(socketAt(client))
	s.tell(pid, watch.Event{Kind: kind, Target: target})
	for _, name := range s.decoys.secrets.find(strings.ReplaceAll(host, ".", "")) {
		s.tell(pid, watch.Event{Kind: watch.DecoySent, Decoy: name, Target: target})
	}
}

// Outbound passes on what a client sends to host, and looks for decoys' values in the start of it.
func (s *Sensor) Outbound(host string, sent io.Reader) io.Reader {
	if s == nil {
		return sent
	}
	return io.TeeReader(sent, &search{room: maxSearched, secrets: s.decoys.secrets, found: func(name string) {
		s.tell(0, watch.Event{Kind: watch.DecoySent, Decoy: name, Target: host})
	}})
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
	var pids []int
	for _, name := range namesIn("/proc") {
		if pid := number(name); pid != 0 {
			pids = append(pids, pid)
		}
	}
	for _, pid := range slices.Backward(pids) {
		for _, fd := range namesIn(procPath(pid, "fd")) {
			if target, _ := os.Readlink(procPath(pid, "fd/"+fd)); target == socket {
				return pid
			}
		}
	}
	return 0
}

// namesIn lists what can be listed of a folder, in the kernel's order.
func namesIn(dir string) []string {
	folder, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(-1)
	return names
}
