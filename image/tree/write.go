package tree

import (
	"archive/tar"
	"context"
	"io"

	"github.com/cordon/cordon/internal/link"
)

// Write copies every file of the tree into a folder of a container.
func Write(ctx context.Context, runner link.Runner, dir string, files *Tree) error {
	reader, writer := io.Pipe()
	defer reader.CloseWithError(nil)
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
