package landing

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/work/shadow"
)

// restSubject marks the commit that cordon adds to the box's own.
const restSubject = "Uncommitted changes from the box"

// importTip makes the branch's last commit, and copies all that it needs into the user's repository.
func (l *Landing) importTip(h home, lastPulled string) (string, error) {
	if err := l.git.Borrow(filepath.Join(h.commonDir, "objects")); err != nil {
		return "", err
	}
	if shallow, err := os.ReadFile(filepath.Join(h.commonDir, "shallow")); err == nil {
		if err := l.git.Write("shallow", string(shallow)); err != nil {
			return "", err
		}
	}
	tip, err := l.commitRest(h, lastPulled)
	if err != nil {
		return "", err
	}
	wanted := shadow.Revisions([]string{tip}, strings.Fields(l.summary.BaseCommit+" "+h.head))
	pack := l.git.Stream(wanted, "pack-objects", "-q", "--revs", "--stdout")
	defer pack.Close()
	if err := h.git.Run(pack, nil, "index-pack", "--stdin", "--strict"); err != nil {
		return "", fault.New(fault.Failed, "git refuses the box's commits: %w", err).WithHint("use --apply or --patch, which bring only the files")
	}
	return tip, nil
}

func (l *Landing) commitRest(h home, lastPulled string) (string, error) {
	head := cmp.Or(l.summary.Head, l.summary.BaseCommit)
	tree, err := l.ownTree(head)
	if err != nil {
		return "", err
	}
	parents := []string{head}
	if lastPulled != "" && !l.git.IsAncestor(lastPulled, head) {
		switch pulledTree, _ := l.git.TreeOf(lastPulled); {
		case pulledTree == tree && l.git.IsAncestor(head, lastPulled):
			return lastPulled, nil
		case !l.git.IsAncestor(lastPulled, h.head):
		case l.git.IsAncestor(head, lastPulled):
			// The user has merged the last pull. Following from it spares a conflict with it.
			parents = []string{lastPulled}
		default:
			parents = append(parents, lastPulled)
		}
	}
	if committed, err := l.git.TreeOf(head); err != nil || committed == tree && slices.Equal(parents, []string{head}) {
		return head, err
	}
	args := []string{"commit-tree", "-m", restSubject, tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return l.git.With(l.identity()...).Output(args...)
}

// ownTree is the box's tree without the user's own uncommitted changes, where the box left them alone.
func (l *Landing) ownTree(head string) (string, error) {
	carried, err := l.git.Diff(l.summary.BaseCommit, l.summary.From)
	if err != nil || len(carried) == 0 {
		return l.summary.To, err
	}
	committed, err := l.git.Diff(l.summary.BaseCommit, head)
	if err != nil {
		return "", err
	}
	// A path that the box touched also rules out a file at any folder above it, or below it.
	touched, folders := map[string]bool{}, map[string]bool{}
	for _, change := range slices.Concat(committed, l.Changes) {
		touched[change.Path] = true
		for dir := filepath.Dir(change.Path); dir != "." && dir != "/"; dir = filepath.Dir(dir) {
			folders[dir] = true
		}
	}
	restored := map[string]shadow.Version{}
	for _, change := range carried {
		clashes := folders[change.Path]
		for name := change.Path; name != "." && name != "/"; name = filepath.Dir(name) {
			clashes = clashes || touched[name]
		}
		if !clashes {
			restored[change.Path] = change.Old
		}
	}
	git := l.git.WithIndex(l.git.Path("branch-index"))
	if err := errors.Join(git.Do("read-tree", l.summary.To), git.Stage(restored)); err != nil {
		return "", err
	}
	return git.WriteTree()
}

// supersedes reports whether a branch can go from old to tip with no work lost: only uncommitted
// changes are left behind, and only to files that are still changed.
func (h home) supersedes(tip, old string) bool {
	if h.git.IsAncestor(old, tip) || h.git.IsAncestor(old, h.head) {
		return true
	}
	parent := old + "^"
	subject, err := h.git.Output("log", "-1", "--format=%s", old, "--")
	if err != nil || subject != restSubject || !h.git.IsAncestor(parent, tip) {
		return false
	}
	before, beforeErr := h.git.Diff(parent, old)
	after, afterErr := h.git.Diff(parent, tip)
	changed := appliedBy(after)
	return errors.Join(beforeErr, afterErr) == nil && !slices.ContainsFunc(before, func(change shadow.Change) bool {
		_, still := changed[change.Path]
		return !still
	})
}
