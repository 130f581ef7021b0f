package box

import (
	"cmp"
	"context"

	"github.com/cordon/cordon/internal/source"
	"github.com/cordon/cordon/policy"
)

func (d *draft) clone(ctx context.Context) error {
	chosen := d.intent.options
	cloned, err := source.Clone(ctx, d.source, d.intent.from, policy.RepoDir, source.Options{
		Ref: chosen.Ref, Depth: max(0, cmp.Or(chosen.Depth, 1)), Submodules: chosen.Submodules, LFS: chosen.LFS, Log: d.log,
	})
	d.state.Commit, d.state.Branch = cloned.Commit, cloned.Branch
	return err
}
