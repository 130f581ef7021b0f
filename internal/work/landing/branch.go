package landing

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/work/shadow"
)

// Branch puts the box's commits on a branch, followed by one for its uncommitted changes, and
// returns the tip. A branch that exists is moved only forwards, or from the tip of the last pull.
func (l *Landing) Branch(name, lastPulled string) (string, error) {
	home, err := l.openHome()
	if err != nil {
		return "", err
	}
	defer home.git.Close()
	tip, err := l.importTip(home, lastPulled)
	if err != nil {
		return "", err
	}
	move, err := home.planBranch(name, tip, lastPulled)
	if err != nil {
		return "", err
	}
	return tip, move()
}

// home is the user's repository.
type home struct {
	git       *shadow.Repo
	commonDir string
	head      string
}

func (l *Landing) openHome() (home, error) {
	if l.into.GitDir == "" || l.into.Reftable() {
		return home{}, fault.New(fault.Usage, "%s has no history that cordon can add a branch to", l.into.Dir).WithHint("use --apply or --patch")
	}
	if !Has(l.ctx, l.into, l.summary.BaseCommit) {
		return home{}, fault.New(fault.NotFound, "%s does not have commit %.12s, which the box started from", l.into.Dir, l.summary.BaseCommit).
			WithHint("run `git fetch` there, or use --apply or --patch")
	}
	head, err := l.into.Head()
	if err != nil {
		return home{}, err
	}
	git, err := shadow.Of(l.ctx, l.into)
	if err != nil {
		return home{}, err
	}
	objects := filepath.Join(l.into.CommonDir, "objects")
	return home{git: git.With(l.identity()...).WritingTo(objects), commonDir: l.into.CommonDir, head: head.Commit}, nil
}

// identity signs cordon's own commits with the user's name. Reading a setting runs nothing.
func (l *Landing) identity() (env []string) {
	for key, variable := range map[string]string{"user.name": "NAME", "user.email": "EMAIL"} {
		command := exec.CommandContext(l.ctx, "git", "config", "--get", key)
		command.Dir = l.into.Dir
		if value, err := command.Output(); err == nil {
			value = bytes.TrimSpace(value)
			env = append(env, "GIT_AUTHOR_"+variable+"="+string(value), "GIT_COMMITTER_"+variable+"="+string(value))
		}
	}
	return env
}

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
	args := []string{"commit-tree", "-m", "Uncommitted changes from the box", tree}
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

// planBranch checks that the branch can be set without losing anything, and returns how to set it.
func (h home) planBranch(name, tip, lastPulled string) (move func() error, err error) {
	ref := "refs/heads/" + name
	if strings.HasPrefix(name, "-") || name == "HEAD" || !h.git.Holds("check-ref-format", ref) {
		return nil, fault.New(fault.Usage, "%q is not a valid branch name", name)
	}
	const hint = "name another with --branch"
	old, _ := h.git.Output("rev-parse", "-q", "--verify", ref) // It fails if there is no such branch.
	switch {
	case old == tip:
	case h.checkedOut(ref):
		return nil, fault.New(fault.Conflict, "the branch %s is checked out", name).WithHint(hint)
	case old != "" && old != lastPulled && !h.git.IsAncestor(old, tip):
		return nil, fault.New(fault.Conflict, "the branch %s has commits that are not the box's", name).WithHint(hint)
	}
	return func() error {
		if err := h.git.Do("update-ref", "-m", "cordon pull", ref, tip, old); err != nil {
			return fault.New(fault.Conflict, "cannot set the branch %s: %w", name, err).WithHint(hint)
		}
		return nil
	}, nil
}

func (h home) checkedOut(ref string) bool {
	heads := []string{filepath.Join(h.commonDir, "HEAD")}
	worktrees, _ := os.ReadDir(filepath.Join(h.commonDir, "worktrees")) // Most repositories have none.
	for _, worktree := range worktrees {
		heads = append(heads, filepath.Join(h.commonDir, "worktrees", worktree.Name(), "HEAD"))
	}
	return slices.ContainsFunc(heads, func(file string) bool {
		content, err := os.ReadFile(file)
		return err == nil && strings.TrimSpace(string(content)) == "ref: "+ref
	})
}
