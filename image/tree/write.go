package tree

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/link"
)

// Write copies every file of the tree into a folder of a container.
func Write(ctx context.Context, runner link.Runner, dir string, files *Tree) error {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(files.pack(writer)) }()
	return link.Run(ctx, runner, link.Tool("tree-write", dir), reader, nil)
}

func (t *Tree) pack(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, name := range t.paths {
		file, err := t.File(name)
		if err != nil {
			return err
		}
		header := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(file.Data))}
		if file.Executable {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(file.Data); err != nil {
			return err
		}
	}
	return archive.Close()
}

// Receive is the container's end of Write.
func Receive(dir string, packed io.Reader) error {
	for archive := tar.NewReader(packed); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := writeFile(filepath.Join(dir, filepath.Clean("/"+header.Name)), header.FileInfo().Mode(), archive); err != nil {
			return err
		}
	}
}

func writeFile(name string, mode os.FileMode, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
