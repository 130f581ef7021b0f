//go:build linux

package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/link"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// sealedEnv leads only to files that root owns. An install, which runs as the box's user, cannot
// have written any of them.
var sealedEnv = []string{"PATH=/usr/bin:/bin", "HOME=/nonexistent", "LANG=C.UTF-8"}

// errNoProgram gives exit code 127. Every other failure to start gives 126.
var errNoProgram = errors.New("command not found")

// child is a running command, the leader of a session of its own.
type child struct {
	*streams

	pid    int
	exited <-chan int
	// mark is in the environment of all that the command starts.
	mark string
}

func (g *guest) launch(cmd link.Command) (*child, error) {
	at := g.place.Load()
	if at == nil || len(cmd.Args) == 0 {
		return nil, errors.New("the guest is not set up, or no program was named")
	}
	dir := within(at.dir, cmd.Dir)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("the working folder %s does not exist in the box", dir)
	}
	started := &child{mark: "CORDON_EXEC=" + strconv.FormatUint(rand.Uint64(), 36)}
	watching := g.sensor.Load()
	inherited := slices.Concat(watching.Env(), at.env)
	switch {
	case !cmd.Sealed:
		g.unsealed.Store(true)
	case g.unsealed.Load():
		return nil, errors.New("a sealed command cannot follow another")
	default:
		inherited = sealedEnv
	}
	env := overlay(inherited, []string{"PWD=" + dir}, cmd.Env, []string{started.mark})

	args := cmd.Args
	if cmd.Tool {
		args = append([]string{os.Args[0]}, args...)
	}
	program, err := findProgram(args[0], dir, cmp.Or(lookUp(env, "PATH"), defaultPath))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", args[0], err)
	}
	if started.streams, err = openStreams(cmd); err != nil {
		return nil, err
	}
	defer started.closeChildEnds()

	attr := &syscall.ProcAttr{
		Dir: dir, Env: env, Files: started.childDescriptors(),
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: started.terminal},
	}
	start := func(program string, args []string) (int, <-chan int, error) {
		fork := func() (int, error) { return syscall.ForkExec(program, args, attr) }
		if cmd.Sealed {
			return g.processes.start(fork)
		}
		return g.processes.start(func() (pid int, err error) {
			g.processes.onForkThread(func() { pid, err = watching.Spawn(cmd.Args, cmd.Tool, fork) })
			return pid, err
		})
	}
	started.pid, started.exited, err = start(program, args)
	if errors.Is(err, syscall.ENOEXEC) {
		// A script with no #! line, which a shell would run too.
		started.pid, started.exited, err = start("/bin/sh", append([]string{"sh", program}, args[1:]...))
	}
	if err != nil {
		started.close()
		return nil, fmt.Errorf("%s: %w", args[0], err)
	}
	return started, nil
}

// findProgram searches the command's own PATH from the command's own folder, which exec.LookPath
// cannot do.
func findProgram(name, dir, path string) (string, error) {
	candidates := []string{within(dir, name)}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, folder := range filepath.SplitList(path) {
			candidates = append(candidates, within(dir, filepath.Join(folder, name)))
		}
	}
	failure := errNoProgram
	for _, candidate := range candidates {
		info, err := os.Stat(candidate)
		if err != nil || name == "" {
			continue
		}
		if !info.IsDir() && unix.Access(candidate, unix.X_OK) == nil {
			return candidate, nil
		}
		failure = fs.ErrPermission
	}
	return "", failure
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
