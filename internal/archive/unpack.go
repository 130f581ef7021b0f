package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

// Unpack extracts a zip, tar or gzipped tar file into root. The content decides which it is,
// since browsers unzip downloads without renaming them.
func Unpack(file *io.SectionReader, root *os.Root, rules Rules) (Report, error) {
	var magic [4]byte
	if _, err := file.ReadAt(magic[:], 0); err != nil {
		return Report{}, fmt.Errorf("the archive is empty: %w", err)
	}
	switch {
	case bytes.HasPrefix(magic[:], []byte("\x1f\x8b")):
		return unpackGzip(file, root, rules)
	case string(magic[:]) == "PK\x03\x04", string(magic[:]) == "PK\x05\x06":
		x := newExtractor(root, rules)
		return x.finish(x.addZip(file))
	}
	return Extract(file, root, rules)
}

func unpackGzip(file io.Reader, root *os.Root, rules Rules) (Report, error) {
	stream, err := gzip.NewReader(file)
	if err != nil {
		return Report{}, fmt.Errorf("read the archive: %w", err)
	}
	report, err := Extract(stream, root, rules)
	if err != nil {
		return report, err
	}
	// The checksum comes after tar's padding.
	if _, err := io.Copy(io.Discard, io.LimitReader(stream, 16<<20)); err != nil {
		return report, fmt.Errorf("read the archive: %w", err)
	}
	return report, nil
}

func (x *extractor) addZip(file *io.SectionReader) error {
	reader, err := zip.NewReader(file, file.Size())
	if err != nil {
		return fmt.Errorf("read the archive: %w", err)
	}
	for _, entry := range reader.File {
		if err := x.addZipEntry(entry); err != nil {
			return err
		}
	}
	return nil
}

func (x *extractor) addZipEntry(entry *zip.File) error {
	const encrypted, madeOnUnix = 0x1, 3
	if entry.Flags&encrypted != 0 {
		return errors.New("the archive has a password")
	}
	content, err := entry.Open()
	if err != nil {
		return fmt.Errorf("read %s: %w", entry.Name, err)
	}
	defer content.Close()
	header := &tar.Header{
		Typeflag: tar.TypeReg,
		Name:     entry.Name,
		Mode:     int64(entry.Mode().Perm() | 0o600),
		// The reader fails on content that outgrows this size.
		Size:    int64(min(entry.UncompressedSize64, 1<<62)),
		ModTime: entry.Modified,
	}
	if entry.CreatorVersion>>8 != madeOnUnix {
		// PowerShell writes backslashes.
		header.Name = strings.ReplaceAll(entry.Name, `\`, "/")
	}
	switch kind := entry.Mode().Type(); {
	case kind == fs.ModeDir, strings.HasSuffix(header.Name, "/"):
		header.Typeflag, header.Mode = tar.TypeDir, 0o777
	case kind == fs.ModeSymlink:
		target, err := io.ReadAll(io.LimitReader(content, maxPath))
		if err != nil {
			return fmt.Errorf("read %s: %w", entry.Name, err)
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, string(target)
	case kind != 0:
		header.Typeflag = tar.TypeFifo
	}
	return x.add(header, content)
}
