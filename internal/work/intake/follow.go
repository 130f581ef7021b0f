package intake

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/archive"
	"github.com/cordon/cordon/internal/work/shadow"
	"github.com/cordon/cordon/internal/work/snapshot"
)

// Follow gives the repository at dir the host's new commits, and moves HEAD and the index to them.
// It leaves the files alone. If that would leave the box's own commits behind, it does nothing.
func Follow(ctx context.Context, dir string, move Move, objects io.Reader) (moved bool, err error) {
	r, err := openRepository(ctx, dir)
	if err != nil {
		return false, err
	}
	defer r.git.Close()
	head, err := r.Head()
	if err != nil || !r.saved(head.Commit, move) || move.Head.Ref != "" && !r.saved(move.Head.Ref, move) {
		return false, err
	}
	// The box must not see this store, which may hold what no commit does.
	staging, err := os.OpenRoot(r.git.Path("tree"))
	if err != nil {
		return false, err
	}
	defer staging.Close()
	if _, err := archive.Extract(objects, staging, archive.Rules{}); err != nil {
		return false, err
	}
	printed, err := r.git.Output("for-each-ref", "--format=%(objectname)", snapshot.KnownRefs)
	if err := errors.Join(err, r.git.Borrow(staging.Name())); err != nil {
		return false, err
	}
	tips, known := []string{move.Head.Commit}, strings.Fields(printed)
	// If the host sent too little, that shows here, before anything has changed.
	if _, err := r.git.Feed(shadow.Revisions(tips, known), "rev-list", "--objects", "--quiet", "--stdin"); err != nil {
		return false, err
	}
	if err := r.pack(tips, known); err != nil {
		return false, err
	}
	if err := r.point(move.Head); err != nil {
		return false, err
	}
	return true, r.resetIndex(move.Head.Commit)
}

// saved reports whether a revision, if there is one, has no commit that exists only in the box.
func (r repository) saved(revision string, move Move) bool {
	args := slices.Concat([]string{"rev-list", "-n1", "--ignore-missing", revision, "--not", "--glob=" + snapshot.KnownRefs + "*"}, move.Saved)
	alone, err := r.git.Output(append(args, "--")...)
	return revision == "" || err == nil && alone == ""
}

func (r repository) resetIndex(commit string) error {
	if err := r.git.Do("read-tree", "--reset", "--no-recurse-submodules", commit); err != nil {
		return err
	}
	return r.git.Do("update-index", "-q", "--ignore-submodules", "--ignore-missing", "--refresh")
}
