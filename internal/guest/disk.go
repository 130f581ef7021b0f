//go:build linux

package guest

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/policy"
)

const (
	diskPoll = 200 * time.Millisecond
	// diskSlack is the least growth that is worth a measurement. It also lets a box that is over
	// its limit start, so that files can be copied out or deleted.
	diskSlack = 16 * policy.MiB
	// diskReserve is the free space that no container may take from the engine.
	diskReserve = 512 * policy.MiB
)

// watchDisk ends the container when it outgrows its limit, as volumes have no quota. Measuring
// reads every folder, so it waits until the whole file system has grown by enough to matter.
func watchDisk(mux *link.Mux, cage policy.Cage, limit policy.Size) {
	meter := newDiskMeter(cage)
	if len(meter.dirs) == 0 {
		return
	}
	// Only a lasting container can hold much when it starts.
	var used, grown policy.Size
	if cage.Lasting {
		used = limit
	}
	for free := meter.free(); ; time.Sleep(diskPoll) {
		before := free
		free = meter.free()
		grown += max(0, before-free)
		if grown < diskSlack || (used+grown <= limit && free >= diskReserve) {
			continue
		}
		earlier := used
		used, grown = meter.measure(), 0
		switch {
		case used > limit:
			abort(mux, fmt.Sprintf("it stored more than its disk limit of %s; delete files, or create the box with a higher --disk", limit))
		case free < diskReserve && used > earlier+diskSlack:
			abort(mux, fmt.Sprintf("the engine's disk has only %s left; `cordon reclaim --images` frees space", free))
		}
	}
}

func abort(mux *link.Mux, reason string) {
	_ = syscall.Kill(-1, syscall.SIGSTOP)
	_ = mux.Abort(reason) // The container ends even if the host is not listening.
	os.Exit(1)
}

type diskMeter struct {
	dirs []string
	// since leaves out the files that came with the image, on a writable root.
	since time.Time
}

func newDiskMeter(cage policy.Cage) diskMeter {
	var meter diskMeter
	for _, mount := range cage.Mounts {
		if !mount.ReadOnly {
			meter.dirs = append(meter.dirs, mount.Volume.Dir())
		}
	}
	if cage.WritableRoot {
		meter.dirs, meter.since = append(meter.dirs, "/"), time.Now().Add(-time.Second)
	}
	return meter
}

func (m diskMeter) free() policy.Size {
	var disk unix.Statfs_t
	_ = unix.Statfs(m.dirs[0], &disk) // A mount point is always there.
	return policy.Size(disk.Bavail) * policy.Size(disk.Bsize)
}

func (m diskMeter) measure() policy.Size {
	count := tally{since: m.since, linked: map[uint64]bool{}}
	devices := map[uint64]bool{}
	for _, dir := range m.dirs {
		var stat unix.Stat_t
		if unix.Stat(dir, &stat) == nil {
			devices[stat.Dev] = true
			count.walk(unix.AT_FDCWD, dir, stat.Dev)
		}
	}
	// A deleted file takes space for as long as it is open.
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, descriptor := range descriptors {
		var stat unix.Stat_t
		if unix.Stat(descriptor, &stat) == nil && stat.Nlink == 0 && devices[stat.Dev] {
			count.add(&stat)
		}
	}
	return count.total
}

type tally struct {
	since  time.Time
	linked map[uint64]bool
	total  policy.Size
}

func (t *tally) add(stat *unix.Stat_t) {
	if time.Unix(stat.Ctim.Unix()).Before(t.since) || t.linked[stat.Ino] {
		return
	}
	if stat.Nlink != 1 && stat.Mode&unix.S_IFMT == unix.S_IFREG {
		t.linked[stat.Ino] = true
	}
	// An empty file counts too, for its inode.
	t.total += policy.Size(max(stat.Blocks, 1)) * 512
}

// walk goes by descriptors, so that no depth of nesting hides anything.
func (t *tally) walk(parent int, name string, device uint64) {
	var stat unix.Stat_t
	if unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return
	}
	isDir := stat.Mode&unix.S_IFMT == unix.S_IFDIR
	if isDir && stat.Dev != device {
		return
	}
	t.add(&stat)
	if !isDir {
		return
	}
	if mode := stat.Mode & 0o7777; mode&0o500 != 0o500 && unix.Fchmodat(parent, name, mode|0o500, 0) == nil {
		// Nor does taking the permissions off a folder.
		defer unix.Fchmodat(parent, name, mode, 0) //nolint:errcheck // it has just been changed the other way
	}
	descriptor, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	dir := os.NewFile(uintptr(descriptor), name)
	defer dir.Close()
	for err == nil {
		var names []string
		names, err = dir.Readdirnames(1024)
		for _, entry := range names {
			t.walk(descriptor, entry, device)
		}
	}
}
