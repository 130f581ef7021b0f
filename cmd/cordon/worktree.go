package main

import (
	"context"
	"path"

	"github.com/cordon/cordon/box"
)

// worktreeFlag is embedded by a command that can work in a git worktree inside the box.
type worktreeFlag struct {
	Worktree string `help:"Use this git worktree inside the box. A command that runs there makes it, from BASE or HEAD." placeholder:"NAME[:BASE]"`
}

// dir is the folder to run in. A relative workdir starts at the worktree, if one was asked for.
func (f worktreeFlag) dir(ctx context.Context, b *box.Box, workdir string) (string, error) {
	if f.Worktree == "" {
		return workdir, nil
	}
	top, err := b.Worktree(ctx, f.Worktree)
	if path.IsAbs(workdir) {
		return workdir, err
	}
	return path.Join(top, workdir), err
}
