package archive

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// folders walks the destination one real folder at a time, and keeps the current chain open.
// Archives list a folder's files together, so most files cost no lookup at all.
type folders struct {
	root    *os.Root
	guarded bool
	open    []folder
	// made counts new folders, since one entry's path can imply hundreds.
	made int
	// spellings lists the names in each folder where one was found to be taken.
	spellings map[string]map[string]struct{}
}

type folder struct {
	name string
	root *os.Root
}

func newFolders(root *os.Root, guarded bool) *folders {
	return &folders{root: root, guarded: guarded, spellings: map[string]map[string]struct{}{}}
}

// leave closes all but the first depth folders.
func (f *folders) leave(depth int) {
	for _, left := range f.open[depth:] {
		left.root.Close()
	}
	f.open = f.open[:depth]
}

// enter opens dir, a clean relative path. If it has to be made, it gets the given permissions.
func (f *folders) enter(dir string, perm fs.FileMode) (*os.Root, error) {
	current, depth, end := f.root, 0, -1
	if dir == "." {
		return current, nil
	}
	for name := range strings.SplitSeq(dir, "/") {
		end += 1 + len(name)
		if depth == len(f.open) || f.open[depth].name != name {
			f.leave(depth)
			childPerm := perm
			if end < len(dir) {
				childPerm = 0o777
			}
			child, err := f.descend(current, dir[:end], childPerm)
			if err != nil {
				return nil, err
			}
			f.open = append(f.open, folder{name: name, root: child})
		}
		current = f.open[depth].root
		depth++
	}
	return current, nil
}

func (f *folders) descend(parent *os.Root, dir string, perm fs.FileMode) (*os.Root, error) {
	name := path.Base(dir)
	existing, err := f.create(parent, dir, func(in *os.Root, as string) error { return in.Mkdir(as, perm) })
	if err != nil {
		return nil, err
	}
	if existing == nil {
		f.made++
	} else if !existing.IsDir() {
		return nil, errFileInWay
	}
	child, err := parent.OpenRoot(name)
	if err == nil && existing != nil && f.guarded && isRepositoryWith(child, "") {
		child.Close()
		return nil, errGitData
	}
	return child, err
}

// maker makes a new entry in dir, and fails with fs.ErrExist if the name is taken.
type maker func(dir *os.Root, name string) error

// put makes a file or a link at dest. One that is there is replaced, never written into.
func (f *folders) put(dest string, write maker) error {
	dir, err := f.enter(path.Dir(dest), 0o777)
	if err != nil {
		return err
	}
	existing, err := f.create(dir, dest, write)
	switch {
	case err != nil || existing == nil:
		return err
	case existing.IsDir():
		return errFolderInWay
	}
	temporary := ".cordon-" + rand.Text()
	if err := write(dir, temporary); err != nil {
		return err
	}
	if err := dir.Rename(temporary, path.Base(dest)); err != nil {
		return errors.Join(err, dir.Remove(temporary))
	}
	return nil
}

// create makes dest in dir, its folder. If that very name is taken, it says by what.
func (f *folders) create(dir *os.Root, dest string, write maker) (existing fs.FileInfo, err error) {
	parent, name := path.Split(dest)
	if f.guarded {
		if err := guardName(dir, name); err != nil {
			return nil, err
		}
	}
	spellings := f.spellings[parent]
	switch err := write(dir, name); {
	case err == nil && spellings != nil:
		spellings[name] = struct{}{}
		return nil, nil
	case errors.Is(err, syscall.ENAMETOOLONG):
		return nil, errTooDeep
	case !errors.Is(err, fs.ErrExist):
		return nil, err
	}
	if spellings == nil {
		if spellings, err = listNames(dir); err != nil {
			return nil, err
		}
		f.spellings[parent] = spellings
	}
	// Taken, yet not listed: the file system folds case or normalises, by whatever rules it has.
	if _, listed := spellings[name]; !listed {
		return nil, errCollides
	}
	return dir.Lstat(name)
}

func listNames(dir *os.Root) (map[string]struct{}, error) {
	file, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(-1)
	listed := make(map[string]struct{}, len(names))
	for _, name := range names {
		listed[name] = struct{}{}
	}
	return listed, err
}

func isDangling(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
