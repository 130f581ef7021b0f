// Package landing brings a box's changes into a checkout on the host. Neither side is trusted: the
// pack is checked as git checks a fetch, and the checkout's own configuration takes no part.
package landing

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/work/checkout"
	"github.com/cordon/cordon/internal/work/mirror"
	"github.com/cordon/cordon/internal/work/shadow"
	"github.com/cordon/cordon/internal/work/snapshot"
)

// maxPack bounds what a box can make the host store.
const maxPack = "8589934592"

// Landing is a box's changes, held beside a checkout that they have not touched yet.
type Landing struct {
	// Changes are worked out from the pack itself.
	Changes []shadow.Change
	// Earlier is the branch that keeps the last pull, if this one has displaced it and lacks some of its work.
	Earlier string

	ctx     context.Context
	into    *checkout.Checkout
	summary snapshot.Summary
	git     *shadow.Repo
}

// Open reads a snapshot.Pack. The caller must Close the Landing.
func Open(ctx context.Context, into *checkout.Checkout, summary snapshot.Summary, pack io.Reader) (*Landing, error) {
	for _, id := range []string{summary.BaseCommit, summary.From, summary.To, cmp.Or(summary.Head, summary.To)} {
		if !checkout.IsObjectID(id) {
			return nil, fmt.Errorf("%q from the box is not an object id", id)
		}
	}
	git, err := shadow.New(ctx, len(summary.To) > 40)
	if err != nil {
		return nil, err
	}
	l := &Landing{ctx: ctx, into: into, summary: summary, git: git}
	if err = git.Run(pack, nil, "index-pack", "--stdin", "--max-input-size="+maxPack); err == nil {
		l.Changes, err = git.Diff(summary.From, summary.To)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Close drops what has not been brought in.
func (l *Landing) Close() { l.git.Close() }

// Has reports whether a checkout's history holds a commit.
func Has(ctx context.Context, c *checkout.Checkout, commit string) bool {
	if c.GitDir == "" || c.Reftable() {
		return false
	}
	git, err := shadow.Of(ctx, c)
	if err != nil {
		return false
	}
	defer git.Close()
	return git.Holds("cat-file", "-e", commit+"^{commit}")
}

func conflict(with string, paths []string) *fault.Error {
	return fault.New(fault.Conflict, "nothing was changed: the box's work conflicts with %s in %s", with, mirror.Sample(paths))
}
