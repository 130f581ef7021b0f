//go:build linux

package sensor

import (
	"encoding/binary"
	"os"

	"golang.org/x/sys/unix"
)

// notify watches the decoys with inotify, which tells that one was read but not by whom.
func (d *decoys) notify() error {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return err
	}
	events := os.NewFile(uintptr(fd), "inotify")
	files := map[uint32]*decoyFile{}
	for _, file := range d.files {
		id, err := unix.InotifyAddWatch(fd, file.path, unix.IN_ACCESS)
		if err != nil {
			_ = events.Close()
			return err
		}
		files[uint32(id)] = file
	}
	go func() {
		// An event of a watched file has no name, so each has this size.
		event := make([]byte, unix.SizeofInotifyEvent)
		for {
			if _, err := events.Read(event); err != nil {
				return
			}
			file, mask := files[binary.NativeEndian.Uint32(event)], binary.NativeEndian.Uint32(event[4:])
			if mask&unix.IN_ACCESS != 0 && file.present() {
				d.read(0, file.name)
			}
		}
	}()
	return nil
}
