package archive_test

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/archive"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func openRoot(tb testing.TB, dir string) *os.Root {
	tb.Helper()
	must(tb, os.MkdirAll(dir, 0o755))
	root, err := os.OpenRoot(dir)
	must(tb, err)
	tb.Cleanup(func() { root.Close() })
	return root
}

// tarOf builds a stream from entries written "dir/", "link -> target", "hard => target", "pipe|"
// or "file". A file holds its own name, and asks for every mode bit.
func tarOf(entries ...string) *bytes.Buffer {
	var stream bytes.Buffer
	w := tar.NewWriter(&stream)
	for _, entry := range entries {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: entry, Mode: 0o7777, Size: int64(len(entry))}
		if name, target, ok := strings.Cut(entry, " -> "); ok {
			header = &tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
		} else if name, target, ok := strings.Cut(entry, " => "); ok {
			header = &tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
		} else if name, ok := strings.CutSuffix(entry, "|"); ok {
			header = &tar.Header{Typeflag: tar.TypeFifo, Name: name}
		} else if strings.HasSuffix(entry, "/") {
			header = &tar.Header{Typeflag: tar.TypeDir, Name: entry, Mode: 0o7777}
		}
		// The fuzzer also makes entries that tar cannot hold. They are skipped.
		if w.WriteHeader(header) == nil {
			_, _ = w.Write([]byte(entry)[:header.Size])
		}
	}
	_ = w.Close()
	return &stream
}

// listing describes a tree in tarOf's notation.
func listing(tb testing.TB, dir string) []string {
	tb.Helper()
	var entries []string
	must(tb, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		name := path[len(dir)+1:]
		if entry.IsDir() {
			name += "/"
		} else if target, err := os.Readlink(path); err == nil {
			name += " -> " + target
		}
		entries = append(entries, name)
		return nil
	}))
	return entries
}

func plant(tb testing.TB, dir string, entries ...string) {
	tb.Helper()
	_, err := archive.Extract(tarOf(entries...), openRoot(tb, dir), archive.Rules{})
	must(tb, err)
}

func content(tb testing.TB, elements ...string) string {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join(elements...))
	must(tb, err)
	return string(data)
}
