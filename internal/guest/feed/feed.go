// Package feed serves a folder's file names, and then the files that are asked for.
//
// The server lists every path, each ended by a zero byte, and then an empty one. It answers each
// path that it is sent, ended likewise, with a Header and the file's bytes.
package feed

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
)

// MaxFileSize is the size of the largest file whose bytes are sent.
const MaxFileSize = 128 << 20

// worktreesDir holds a box's other checkouts, which are no part of this one.
const worktreesDir = ".worktrees"

// Header describes a file, in big-endian binary.
type Header struct {
	Readable, Executable bool
	Size                 uint64
}

// Serve offers the files below dir until requests ends.
func Serve(dir string, requests io.Reader, answers io.Writer) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	in, out := bufio.NewReader(requests), bufio.NewWriterSize(answers, 64<<10)
	list(root, ".", out)
	// A bufio.Writer keeps its first error for Flush.
	_ = out.WriteByte(0)
	for {
		if in.Buffered() == 0 {
			if err := out.Flush(); err != nil {
				return err
			}
		}
		name, err := in.ReadString(0)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = send(root, name[:len(name)-1], out)
		}
		if err != nil {
			return err
		}
	}
}

// list names the regular files, and the links to such files that stay inside the root.
func list(root *os.Root, dir string, out *bufio.Writer) {
	// What cannot be read cannot be installed from either.
	entries, _ := os.ReadDir(filepath.Join(root.Name(), dir))
	if dir != "." && slices.ContainsFunc(entries, marksOutput) {
		return
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch {
		case entry.Name() == ".git", entry.Name() == "node_modules", name == worktreesDir:
		case entry.IsDir():
			list(root, name, out)
		case entry.Type().IsRegular(), isFile(root, name):
			_, _ = out.WriteString(name + "\x00")
		}
	}
}

// marksOutput reports whether a file says that its folder is a build cache or a virtual environment.
func marksOutput(entry fs.DirEntry) bool {
	return entry.Name() == "CACHEDIR.TAG" || entry.Name() == "pyvenv.cfg"
}

func isFile(root *os.Root, name string) bool {
	info, err := root.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

func send(root *os.Root, name string, out io.Writer) error {
	// In a running box the file could have become a pipe, which would block.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return binary.Write(out, binary.BigEndian, Header{})
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	described := Header{Readable: info.Mode().IsRegular(), Executable: info.Mode()&0o100 != 0, Size: uint64(info.Size())}
	if err := binary.Write(out, binary.BigEndian, described); err != nil || !described.Readable || described.Size > MaxFileSize {
		return err
	}
	_, err = io.CopyN(out, file, info.Size())
	return err
}
