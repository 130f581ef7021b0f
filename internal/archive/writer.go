package archive

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// Writer writes files, folders and links as a tar stream. Links are stored as links, and what
// cannot be stored is noted in the stream, for the extractor's Report.
type Writer struct {
	// SkipRepositories leaves out git's data, which a Guarded extraction would refuse anyway.
	SkipRepositories bool
	// Skip lists names in the archive that are passed over without a word.
	Skip []string

	buffered *bufio.Writer
	tar      *tar.Writer
	buffer   []byte
}

// NewWriter returns a Writer that writes to w. Close completes the stream.
func NewWriter(w io.Writer) *Writer {
	buffered := bufio.NewWriterSize(w, bufferSize)
	return &Writer{buffered: buffered, tar: tar.NewWriter(buffered), buffer: make([]byte, bufferSize)}
}

// Close ends the stream. It does not close the underlying writer.
func (w *Writer) Close() error { return errors.Join(w.tar.Close(), w.buffered.Flush()) }

// AddPath adds the file or tree at a path that the user named, under the name as. Like cp, it
// follows a link at that path, and no other.
func (w *Writer) AddPath(source, as string) error {
	resolved, err := filepath.EvalSymlinks(source)
	if err != nil {
		return err
	}
	dir, name := resolved, "."
	if info, err := os.Stat(resolved); err == nil && !info.IsDir() {
		dir, name = filepath.Dir(resolved), filepath.Base(resolved)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return w.Add(root, name, as)
}

// Add adds the file, link or tree that root has at name, under the name as.
func (w *Writer) Add(root *os.Root, name, as string) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	return w.add(root, name, as, info.Mode())
}

// AddBytes adds a regular file that holds content.
func (w *Writer) AddBytes(as string, content []byte) error {
	if err := w.tar.WriteHeader(&tar.Header{Name: as, Mode: 0o644, Size: int64(len(content)), ModTime: time.Now()}); err != nil {
		return err
	}
	_, err := w.tar.Write(content)
	return err
}

// AddLink adds a symbolic link.
func (w *Writer) AddLink(as, target string) error {
	return w.tar.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: as, Linkname: target, Mode: 0o777})
}

// AddFile adds a regular file that the caller has opened.
func (w *Writer) AddFile(as string, info fs.FileInfo, content io.Reader) error {
	if err := w.tar.WriteHeader(header(tar.TypeReg, as, info, info.Size())); err != nil {
		return err
	}
	n, err := io.CopyBuffer(w.tar, io.LimitReader(content, info.Size()), w.buffer)
	if err == nil && n < info.Size() {
		return fmt.Errorf("%s shrank while it was being read", as)
	}
	return err
}

func (w *Writer) add(root *os.Root, name, as string, mode fs.FileMode) error {
	switch mode.Type() {
	case 0:
		return w.addFile(root, name, as)
	case fs.ModeDir:
		return w.addTree(root, name, as)
	case fs.ModeSymlink:
		target, err := root.Readlink(name)
		if err != nil {
			return err
		}
		return w.AddLink(as, target)
	}
	return w.omit(as, errSpecial)
}

func (w *Writer) addFile(root *os.Root, name, as string) error {
	// Should the file have become a pipe, opening it must not wait.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return w.omit(as, errSpecial)
	}
	return w.AddFile(as, info, file)
}

func (w *Writer) addTree(parent *os.Root, name, as string) error {
	if len(as) > maxPath {
		return w.omit(as, errTooDeep)
	}
	root, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	defer root.Close()
	info, err := root.Stat(".")
	if err != nil {
		return err
	}
	entries, err := fs.ReadDir(root.FS(), ".")
	if err != nil {
		return err
	}
	if w.SkipRepositories && isRepository(func(part string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == part })
	}) {
		return w.omit(as, errGitData)
	}
	if err := w.tar.WriteHeader(header(tar.TypeDir, as+"/", info, 0)); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := w.addChild(root, entry, path.Join(as, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) addChild(root *os.Root, entry fs.DirEntry, as string) error {
	if slices.Contains(w.Skip, as) {
		return nil
	}
	if w.SkipRepositories && IsDotGit(entry.Name()) {
		return w.omit(as, errGitData)
	}
	err := w.add(root, entry.Name(), as, entry.Type())
	switch {
	case errors.Is(err, fs.ErrPermission):
		return w.omit(as, errUnreadable)
	case errors.Is(err, fs.ErrNotExist):
		// It was deleted after the folder was listed.
		return nil
	}
	return err
}

func (w *Writer) omit(as string, why refusalError) error {
	return w.tar.WriteHeader(&tar.Header{
		Typeflag:   tar.TypeXGlobalHeader,
		PAXRecords: map[string]string{omittedPathKey: as, omittedReasonKey: string(why)},
	})
}

func header(kind byte, name string, info fs.FileInfo, size int64) *tar.Header {
	return &tar.Header{
		Typeflag: kind,
		Name:     name,
		Size:     size,
		Mode:     int64(info.Mode().Perm()),
		// tar would round, which puts half of all fresh files in the future.
		ModTime: info.ModTime().Truncate(time.Second),
	}
}
