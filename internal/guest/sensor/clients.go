//go:build linux

package sensor

import (
	"fmt"
	"maps"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// dialMemory is how long after its dial a process may still be behind a request.
	dialMemory = 10 * time.Second
	// Searching /proc takes milliseconds. It may take a tenth of all time, and searchBurst at once.
	searchShare = 10
	searchBurst = 100 * time.Millisecond
	maxDialers  = 256
)

// clients finds the process behind a request to the guest's DNS stub, proxy or listeners.
type clients struct {
	mu sync.Mutex
	// dialed is when each thread last dialed an address on the network.
	dialed map[int]time.Time

	searching sync.Mutex
	// paidUp is when the searches so far will be back within their share.
	paidUp time.Time
}

func (c *clients) noteDial(tid int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.dialed) >= maxDialers {
		c.forgetOld()
	}
	c.dialed[tid] = time.Now()
}

func (c *clients) forgetOld() {
	maps.DeleteFunc(c.dialed, func(tid int, at time.Time) bool { return time.Since(at) > dialMemory || unix.Kill(tid, 0) != nil })
}

// behind returns the process that has the client's socket, or zero if that is unknown.
func (c *clients) behind(client net.Addr) int {
	if pid := c.onlyDialer(); pid != 0 {
		return pid
	}
	c.searching.Lock()
	defer c.searching.Unlock()
	began := time.Now()
	owed := max(c.paidUp.Sub(began), 0)
	if owed > searchShare*searchBurst {
		return 0
	}
	defer func() { c.paidUp = began.Add(owed + searchShare*time.Since(began)) }()
	return holderOf(socketAt(client))
}

// onlyDialer spares the search in the usual case, where one process does all the dialing.
func (c *clients) onlyDialer() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forgetOld()
	only := 0
	for tid := range c.dialed {
		pid := programOf(tid)
		if only != 0 && pid != only {
			return 0
		}
		only = pid
	}
	return only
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
