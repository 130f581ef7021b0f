package landing

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/work/mirror"
	"github.com/cordon/cordon/internal/work/shadow"
)

// Merge is Branch, and then merges that branch into the one that is checked out. On a conflict, or
// if the merge would overwrite an uncommitted or ignored file, no ref or file changes.
func (l *Landing) Merge(target Target) (string, error) {
	h, err := l.openHome()
	if err != nil {
		return "", err
	}
	defer h.git.Close()
	head, err := l.into.Head()
	if err != nil {
		return "", err
	}
	if _, err := os.Lstat(filepath.Join(l.into.GitDir, "MERGE_HEAD")); err == nil || head.Ref == "" || head.Commit == "" {
		return "", fault.New(fault.Conflict, "%s is not on a branch, or is in the middle of a merge", l.into.Dir).
			WithHint("finish what git is doing there, or use --apply")
	}
	if !h.git.IsAncestor(l.summary.BaseCommit, head.Commit) {
		// The merge would bring the commits between, which were neither shown nor scanned.
		return "", fault.New(fault.Conflict, "nothing was changed: your branch lacks commit %.12s, which the box started from", l.summary.BaseCommit).
			WithHint("bring your branch up to date first, or take only the box's changes with --apply")
	}
	tip, moveBranch, err := l.prepare(h, target)
	if err != nil {
		return "", err
	}
	merged, err := h.mergeCommit(target.Name, tip)
	if err != nil {
		return "", err
	}
	if err := l.checkOut(h, merged); err != nil {
		return "", err
	}
	return tip, errors.Join(h.git.Do("update-ref", "-m", "cordon pull --merge", head.Ref, merged, head.Commit), moveBranch())
}

func (h home) mergeCommit(name, tip string) (string, error) {
	if h.git.IsAncestor(tip, h.head) {
		return h.head, nil
	}
	if h.git.IsAncestor(h.head, tip) {
		return tip, nil
	}
	printed, err := h.git.Output("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", h.head, tip)
	records := shadow.Records(printed)
	switch {
	case shadow.ExitCode(err) == 1 && len(records) > 0:
		return "", conflict("your commits", records[1:]).WithHint("`cordon pull` makes the branch %s, which you can merge yourself", name)
	case err != nil || len(records) == 0:
		return "", fault.New(fault.Failed, "cannot merge: %w", err).
			WithHint("this needs git 2.38 and related histories; `cordon pull` makes a branch that you can merge yourself")
	}
	return h.git.Output("commit-tree", "-m", "Merge branch '"+name+"'", "-p", h.head, "-p", tip, records[0])
}

// checkOut takes the user's files and index from HEAD to the merged commit.
func (l *Landing) checkOut(h home, merged string) error {
	root, err := os.OpenRoot(l.into.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	git := h.git.In(l.into.Dir).WithIndex(filepath.Join(l.into.GitDir, "index"))
	changes, err := git.Diff(h.head, merged)
	if err != nil {
		return err
	}
	const hint = "commit or stash your changes, or use --apply"
	if blocked := inTheWay(root, changes); len(blocked) > 0 {
		return conflict("your untracked files", blocked).WithHint(hint)
	}
	if err := git.Do("update-index", "-q", "--ignore-submodules", "--refresh"); shadow.ExitCode(err) > 1 {
		return err
	}
	update := []string{"read-tree", "-m", "-u", "--no-recurse-submodules", h.head, merged}
	if err := git.Do(slices.Insert(slices.Clone(update), 1, "--dry-run")...); err != nil {
		return fault.New(fault.Conflict, "nothing was changed: the merge would overwrite uncommitted changes: %w", err).WithHint(hint)
	}
	return git.Do(update...)
}

// inTheWay lists the new files whose place is taken. git would overwrite what is there if it is ignored.
func inTheWay(root *os.Root, changes []shadow.Change) (blocked []string) {
	deleted := map[string]bool{}
	for _, change := range changes {
		deleted[change.Path] = !change.New.Exists()
	}
	for _, change := range changes {
		if change.Old.Exists() || change.New.Mode == shadow.Gitlink {
			continue
		}
		if blocker := mirror.Blocker(root, change.Path); blocker != "" {
			if !deleted[blocker] {
				blocked = append(blocked, change.Path)
			}
		} else if info, err := root.Lstat(change.Path); err == nil && (!info.IsDir() || !mirror.Emptied(root, change.Path, deleted)) {
			blocked = append(blocked, change.Path)
		}
	}
	return blocked
}
