package snapshot

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/work/mirror"
	"github.com/cordon/cordon/internal/work/shadow"
)

// Base is what a box was given, as the host remembers it.
type Base struct {
	// Commit is the commit that was checked out.
	Commit string `json:"commit"`
	// Files is the encoded mirror.Manifest, if the box mirrors a folder.
	Files []byte `json:"files,omitempty"`
}

func (b Base) manifest() (mirror.Manifest, error) {
	if b.Files == nil {
		return nil, nil
	}
	return mirror.Decode(b.Files)
}

func tampered(err error) error {
	return fault.New(fault.Failed, "the box's repository has lost or altered what it started from: %w", err).
		WithHint("copy files out with `cordon cp`")
}

// rooted gives a box that started with no commit an empty one to be measured from.
func (s *subject) rooted(base Base) (_ Base, err error) {
	if base.Commit == "" {
		var empty string
		if empty, err = s.git.Output("mktree"); err == nil {
			base.Commit, err = s.git.Output("commit-tree", "-m", "Nothing", empty)
		}
	}
	return base, err
}

// compare returns the trees of the base and of the present.
func (s *subject) compare(base Base) (from, to string, err error) {
	from, added, err := s.baseTree(base)
	if err != nil {
		return "", "", tampered(err)
	}
	to, err = s.take(added)
	return from, to, err
}

// baseTree is the tree that `git add -A` would have made of the host's folder as it was last sent.
// It also lists the paths that the commit lacks, which the host may track though they are ignored.
func (s *subject) baseTree(base Base) (tree string, added []string, err error) {
	if base.Files == nil {
		tree, err = s.git.TreeOf(base.Commit)
		return tree, nil, err
	}
	sent, err := base.manifest()
	if err != nil {
		return "", nil, err
	}
	git := s.git.WithIndex(s.git.Path("base-index")).In(s.git.Path("tree"))
	if err := git.Do("read-tree", base.Commit); err != nil {
		return "", nil, err
	}
	committed, err := git.Index()
	if err != nil {
		return "", nil, err
	}
	var gone, changed []string
	for name, version := range committed {
		if version.Mode != shadow.Gitlink && sent.Find(name).Kind == mirror.Absent {
			gone = append(gone, name)
		}
	}
	var differing mirror.Manifest
	for _, entry := range sent {
		if was := committed[entry.Path]; was != entry.Blob.Version() && !inSubmodule(committed, entry.Path) {
			differing, changed = append(differing, entry), append(changed, entry.Path)
			if !was.Exists() {
				added = append(added, entry.Path)
			}
		}
	}
	// They go through a work tree so that git converts their line ends as it will the box's.
	if err := errors.Join(git.Unstage(gone), writeOut(git, differing)); err != nil {
		return "", nil, err
	}
	if err := git.Update(changed); err != nil {
		return "", nil, err
	}
	tree, err = git.WriteTree()
	return tree, added, err
}

func inSubmodule(index map[string]shadow.Version, name string) bool {
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if index[dir].Mode == shadow.Gitlink {
			return true
		}
	}
	return false
}

// writeOut puts the files into the scratch work tree, and checks each against its id.
func writeOut(git *shadow.Repo, files mirror.Manifest) error {
	if len(files) == 0 {
		return nil
	}
	root, err := os.OpenRoot(git.Path("tree"))
	if err != nil {
		return err
	}
	defer root.Close()
	var ids strings.Builder
	for _, file := range files {
		fmt.Fprintln(&ids, file.Blob.Version().ID)
	}
	printed, stdout := io.Pipe()
	defer printed.Close()
	go func() {
		stdout.CloseWithError(git.Run(strings.NewReader(ids.String()), stdout, "cat-file", "--batch=%(objectsize)"))
	}()
	batch := bufio.NewReader(printed)
	for _, file := range files {
		if err := writeNext(root, file, batch); err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
		if blob, err := mirror.Hash(root, file.Path); err != nil || blob != file.Blob {
			return fmt.Errorf("%s is not as it was sent", file.Path)
		}
	}
	return nil
}

func writeNext(root *os.Root, file mirror.Entry, batch *bufio.Reader) error {
	line, err := batch.ReadString('\n')
	if err != nil {
		return err
	}
	size, err := strconv.ParseInt(strings.TrimSpace(line), 10, 64)
	if err != nil {
		return os.ErrNotExist
	}
	if err := root.MkdirAll(path.Dir(file.Path), 0o700); err != nil {
		return err
	}
	if err := writeBlob(root, file, io.LimitReader(batch, size)); err != nil {
		return err
	}
	_, err = batch.Discard(1)
	return err
}

func writeBlob(root *os.Root, file mirror.Entry, content io.Reader) error {
	if file.Blob.Kind == mirror.Symlink {
		target, err := io.ReadAll(content)
		return errors.Join(err, root.Symlink(string(target), file.Path))
	}
	perm := os.FileMode(0o600)
	if file.Blob.Kind == mirror.Executable {
		perm = 0o700
	}
	out, err := root.OpenFile(file.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Close())
}
