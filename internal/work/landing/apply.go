package landing

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/work/mirror"
	"github.com/cordon/cordon/internal/work/shadow"
)

// Applied is what an earlier Apply brought into the same checkout.
type Applied map[string]shadow.Version

// appliedBy is what the changes leave at each of their paths.
func appliedBy(changes []shadow.Change) Applied {
	applied := make(Applied, len(changes))
	for _, change := range changes {
		applied[change.Path] = change.New
	}
	return applied
}

// Apply makes the changes to the checkout's files, merging with edits made there, and leaves its
// index and history alone. On a conflict it changes nothing.
func (l *Landing) Apply(earlier Applied) error {
	root, err := os.OpenRoot(l.into.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	changes, err := l.withReverts(earlier)
	if err != nil {
		return err
	}
	git := l.git.In(l.into.Dir)
	if l.into.GitDir != "" {
		// git reads committed files to decide on line ends.
		if err := git.Borrow(filepath.Join(l.into.CommonDir, "objects")); err != nil {
			return err
		}
	}
	ours, err := readOurs(git, root, changes)
	if err != nil {
		return err
	}
	merged, conflicts, err := l.mergeAll(changes, ours, earlier)
	if err != nil {
		return err
	}
	if conflicts = append(conflicts, inTheWay(root, merged)...); len(conflicts) > 0 {
		return conflict("your files", conflicts).WithHint("undo your edits there, or take the work as a branch or a patch and merge it yourself")
	}
	return write(git, merged)
}

// Resembles reports whether the checkout has at least half of the paths that the box started with.
func (l *Landing) Resembles() bool {
	printed, err := l.git.Output("ls-tree", "-r", "-z", "--name-only", l.summary.From)
	paths, found := shadow.Records(printed), 0
	for _, name := range paths {
		if _, err := os.Lstat(filepath.Join(l.into.Dir, name)); err == nil {
			found++
		}
	}
	return err == nil && 2*found >= len(paths)
}

// withReverts adds the files that were applied earlier, and that the box has since put back.
func (l *Landing) withReverts(earlier Applied) ([]shadow.Change, error) {
	changes := slices.DeleteFunc(slices.Clone(l.Changes), shadow.Change.MovesSubmodule)
	if err := l.git.Do("read-tree", l.summary.From); err != nil || len(earlier) == 0 {
		return changes, err
	}
	base, err := l.git.Index()
	current := appliedBy(l.Changes)
	for name, version := range earlier {
		if _, changed := current[name]; !changed {
			changes = append(changes, shadow.Change{Path: name, Old: version, New: base[name]})
		}
	}
	return changes, err
}

// readOurs stages the checkout's present version of each changed path, and returns the index.
func readOurs(git *shadow.Repo, root *os.Root, changes []shadow.Change) (map[string]shadow.Version, error) {
	var present, absent []string
	for _, change := range changes {
		if info, err := root.Lstat(change.Path); err == nil && !info.IsDir() && mirror.Blocker(root, change.Path) == "" {
			present = append(present, change.Path)
		} else {
			absent = append(absent, change.Path)
		}
	}
	if err := errors.Join(git.Unstage(absent), git.Update(present)); err != nil {
		return nil, err
	}
	return git.Index()
}

// mergeAll returns the changes to make to the checkout, and the paths that conflict.
func (l *Landing) mergeAll(changes []shadow.Change, ours map[string]shadow.Version, earlier Applied) (
	merged []shadow.Change, conflicts []string, err error,
) {
	for _, change := range changes {
		bases := []shadow.Version{change.Old}
		if applied, ok := earlier[change.Path]; ok {
			bases = append(bases, applied)
		}
		version, ok, err := l.merge(bases, ours[change.Path], change.New)
		switch {
		case err != nil:
			return nil, nil, err
		case !ok:
			conflicts = append(conflicts, change.Path)
		case version != ours[change.Path]:
			merged = append(merged, shadow.Change{Path: change.Path, Old: ours[change.Path], New: version})
		}
	}
	return merged, conflicts, nil
}

// merge combines two versions of a path, from the first base that lets it.
func (l *Landing) merge(bases []shadow.Version, ours, theirs shadow.Version) (shadow.Version, bool, error) {
	if ours == theirs || slices.Contains(bases, ours) {
		return theirs, true, nil
	}
	for _, base := range bases {
		if base == theirs {
			return ours, true, nil
		}
		if !base.IsFile() || !ours.IsFile() || !theirs.IsFile() {
			continue
		}
		merged := ours
		if ours.Mode == base.Mode {
			merged.Mode = theirs.Mode
		}
		var err error
		if merged.ID, err = l.mergeContent(base.ID, ours.ID, theirs.ID); err != nil || merged.ID != "" {
			return merged, true, err
		}
	}
	return shadow.Version{}, false, nil
}

// mergeContent returns the id of the merged file, or nothing if the edits conflict.
func (l *Landing) mergeContent(base, ours, theirs string) (string, error) {
	switch {
	case ours == base, ours == theirs:
		return theirs, nil
	case theirs == base:
		return ours, nil
	}
	var files []string
	for _, id := range []string{ours, base, theirs} {
		file, err := os.Create(l.git.Path(path.Join("tree", id)))
		if err != nil {
			return "", err
		}
		readErr := l.git.Run(nil, file, "cat-file", "blob", id)
		if err := file.Close(); err != nil || readErr != nil {
			// An earlier version may be gone, and is then no base to merge from.
			return "", err
		}
		files = append(files, file.Name())
	}
	if err := l.git.Do(append([]string{"merge-file", "-q"}, files...)...); shadow.ExitCode(err) > 0 {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return l.git.Output("hash-object", "-w", "--no-filters", files[0])
}

// write has git update the files, with its guards against .git and against writing through links.
func write(git *shadow.Repo, changes []shadow.Change) error {
	// git would stop half-way at a missing file.
	if err := git.Require(changes); err != nil {
		return err
	}
	before, err := git.WriteTree()
	if err != nil {
		return err
	}
	next := git.WithIndex(git.Path("next-index"))
	if err := errors.Join(next.Do("read-tree", before), next.Stage(appliedBy(changes))); err != nil {
		return err
	}
	after, err := next.WriteTree()
	if err != nil {
		return err
	}
	return git.Do("read-tree", "-m", "-u", "--no-recurse-submodules", before, after)
}
