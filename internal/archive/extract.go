package archive

import (
	"archive/tar"
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// Rules say what an extraction accepts. Under any rules it writes only regular files, folders and
// links, only below its root, never through a link, and with no setuid, setgid or sticky bit.
type Rules struct {
	// Limits default to DefaultLimits.
	Limits Limits
	// Guarded is for what leaves a box for the user's disk. It also leaves out git repositories,
	// links that may lead outside the copy, and names that hold control characters.
	Guarded bool
	// Only, if set, is the one top-level name that is accepted. It is extracted under the name As.
	Only, As string
}

// Extract unpacks a tar stream into root. A file that is there already is replaced only once the
// new one is whole. The Report is meaningful after an error too.
func Extract(stream io.Reader, root *os.Root, rules Rules) (Report, error) {
	x := newExtractor(root, rules)
	return x.finish(x.addTar(tar.NewReader(bufio.NewReaderSize(stream, bufferSize))))
}

type extractor struct {
	rules   Rules
	folders *folders
	report  Report
	entries int
	buffer  []byte
	// written holds the regular files so far, which a hard link may name.
	written map[string]struct{}
	links   []string
	// refused is the last path left out, so that what lies below it is not listed too.
	refused string
}

func newExtractor(root *os.Root, rules Rules) *extractor {
	rules.Limits = cmp.Or(rules.Limits, DefaultLimits)
	return &extractor{
		rules:   rules,
		folders: newFolders(root, rules.Guarded),
		buffer:  make([]byte, bufferSize),
		written: map[string]struct{}{},
	}
}

func (x *extractor) addTar(reader *tar.Reader) error {
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read the archive: %w", err)
		}
		if err := x.add(header, reader); err != nil {
			return err
		}
	}
}

func (x *extractor) add(header *tar.Header, content io.Reader) error {
	// What is left out counts too, or an endless stream of it would never be refused.
	x.entries++
	if err := x.rules.Limits.check(max(x.entries, x.report.Files+x.folders.made), x.report.Bytes, header.Size); err != nil {
		return err
	}
	x.report.Bytes += max(0, header.Size)
	if header.Typeflag == tar.TypeXGlobalHeader {
		if omitted, ok := header.PAXRecords[omittedPathKey]; ok {
			x.report.omit(omitted, refusalError(header.PAXRecords[omittedReasonKey]))
		}
		return nil
	}
	name := path.Clean(header.Name)
	if x.refused != "" && strings.HasPrefix(name, x.refused) {
		return nil
	}
	err := x.place(name, header, content)
	if why, ok := errors.AsType[refusalError](err); ok {
		x.report.omit(name, why)
		if header.Typeflag == tar.TypeDir {
			x.refused = name + "/"
		}
		return nil
	}
	if err != nil {
		return fmt.Errorf("extract %s: %w", name, err)
	}
	return nil
}

// destination turns a clean name from the archive into a path below the root.
func (x *extractor) destination(name string) (string, error) {
	if name == ".." || strings.HasPrefix(name, "../") || strings.HasPrefix(name, "/") || strings.ContainsRune(name, 0) {
		return "", errOutside
	}
	if len(name) > maxPath || strings.Count(name, "/") >= maxDepth {
		return "", errTooDeep
	}
	if x.rules.Only == "" {
		return name, nil
	}
	top, rest, _ := strings.Cut(name, "/")
	if top != x.rules.Only {
		return "", errNotAskedFor
	}
	return path.Join(x.rules.As, rest), nil
}

func (x *extractor) place(name string, header *tar.Header, content io.Reader) error {
	dest, err := x.destination(name)
	if err != nil {
		return err
	}
	if header.Typeflag == tar.TypeDir {
		_, err := x.folders.enter(dest, permissions(header)|0o700)
		return err
	}
	if dest == "." {
		return errFolderInWay
	}
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		return x.placeFile(dest, header, content)
	case tar.TypeSymlink:
		return x.placeLink(name, dest, header.Linkname)
	case tar.TypeLink:
		return x.placeCopy(dest, header)
	}
	return errSpecial
}

func permissions(header *tar.Header) fs.FileMode { return fs.FileMode(header.Mode & 0o777) }

func (x *extractor) placeFile(dest string, header *tar.Header, content io.Reader) error {
	err := x.folders.put(dest, func(dir *os.Root, name string) error {
		file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions(header)|0o400)
		if err != nil {
			return err
		}
		// The wrappers keep the copy on x.buffer; without them each file would allocate its own.
		_, err = io.CopyBuffer(struct{ io.Writer }{file}, struct{ io.Reader }{content}, x.buffer)
		if err = errors.Join(err, file.Close()); err != nil {
			return errors.Join(err, dir.Remove(name))
		}
		// Some shared file systems refuse times, and the content is what matters.
		_ = dir.Chtimes(name, header.ModTime, header.ModTime)
		return nil
	})
	if err == nil {
		x.written[dest] = struct{}{}
		x.report.Files++
	}
	return err
}

// placeCopy makes a hard link into a file of its own.
func (x *extractor) placeCopy(dest string, header *tar.Header) error {
	source, err := x.destination(path.Clean(header.Linkname))
	if _, known := x.written[source]; err != nil || !known {
		return errLinkUnknown
	}
	file, err := x.folders.root.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := x.rules.Limits.check(x.entries, x.report.Bytes, info.Size()); err != nil {
		return err
	}
	x.report.Bytes += info.Size()
	return x.placeFile(dest, header, file)
}

func (x *extractor) placeLink(name, dest, target string) error {
	if target == "" || len(target) >= maxPath || strings.ContainsRune(target, 0) {
		return errLinkInvalid
	}
	if x.rules.Guarded {
		depth := strings.Count(name, "/")
		if x.rules.Only != "" {
			depth--
		}
		if depth < 0 {
			return errLinkLeaves
		}
		if err := guardLink(target, depth); err != nil {
			return err
		}
	}
	if err := x.folders.put(dest, func(dir *os.Root, base string) error { return dir.Symlink(target, base) }); err != nil {
		return err
	}
	delete(x.written, dest)
	x.report.Files++
	if x.rules.Guarded {
		x.links = append(x.links, dest)
	}
	return nil
}

// finish takes back the links that leave the root by way of a link that the user had there.
func (x *extractor) finish(err error) (Report, error) {
	x.folders.leave(0)
	for _, link := range x.links {
		if _, statErr := x.folders.root.Stat(link); statErr != nil && !isDangling(statErr) {
			err = errors.Join(err, x.folders.root.Remove(link))
			x.report.Files--
			x.report.omit(link, errLinkLeaves)
		}
	}
	return x.report, err
}
