//go:build linux

package guest

import (
	"bytes"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// processes starts commands and reaps every child, orphans too.
type processes struct {
	// forks are run on one thread, whose seccomp filters all watched commands inherit.
	forks chan func()

	// mu is held across a fork, so that a child is not reaped before it is known.
	mu      sync.Mutex
	waiters map[int]chan<- int
}

func newProcesses() *processes {
	p := &processes{forks: make(chan func()), waiters: map[int]chan<- int{}}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	go func() {
		for range exits {
			p.reap()
		}
	}()
	go func() {
		runtime.LockOSThread()
		for fork := range p.forks {
			fork()
		}
	}()
	return p
}

func (p *processes) onForkThread(run func()) {
	done := make(chan struct{})
	p.forks <- func() {
		defer close(done)
		run()
	}
	<-done
}

// start has fork run a program. The channel gives its exit code as a shell would.
func (p *processes) start(fork func() (int, error)) (pid int, exited <-chan int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if pid, err = fork(); err != nil {
		return 0, nil, err
	}
	// When memory runs out, the kernel should take a command and not the guest.
	_ = os.WriteFile("/proc/"+strconv.Itoa(pid)+"/oom_score_adj", []byte("1000"), 0)
	code := make(chan int, 1)
	p.waiters[pid] = code
	return pid, code, nil
}

func (p *processes) reap() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		waiter := p.waiters[pid]
		switch {
		case waiter == nil:
		case status.Signaled():
			waiter <- 128 + int(status.Signal())
		case status.Exited():
			waiter <- status.ExitStatus()
		default:
			// A child that asked to be traced has stopped, and has not ended.
			continue
		}
		delete(p.waiters, pid)
	}
}

// killFamily kills all that a command started, and returns when none of it is left. The family is
// the command's session, whatever carries its mark in the environment, and their descendants.
func killFamily(session int, mark string) {
	for deadline := time.Now().Add(3 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		// Stopped first, so that no parent dies, and no child is born, while the tree is read.
		_ = syscall.Kill(-session, syscall.SIGSTOP)
		family := findFamily(session, mark)
		_ = syscall.Kill(-session, syscall.SIGKILL)
		for _, pid := range family {
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may have ended by itself.
		}
		if len(family) == 0 {
			return
		}
	}
}

func findFamily(session int, mark string) (family []int) {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]int{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == 1 {
			continue
		}
		// The program's name, in parentheses, may hold anything. After it come state, parent, group, session.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) < 4 {
			continue
		}
		if fields[3] == strconv.Itoa(session) || carries(entry.Name(), mark) {
			family = append(family, pid)
		} else if parent, err := strconv.Atoi(fields[1]); err == nil {
			children[parent] = append(children[parent], pid)
		}
	}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
	}
	return family
}

func carries(pid, mark string) bool {
	environ, _ := os.ReadFile("/proc/" + pid + "/environ")
	return slices.Contains(strings.Split(string(environ), "\x00"), mark)
}
