package box

import (
	"context"
	"strings"

	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/internal/store"
)

// heldWork describes what would be lost with the box, as in "3 changed files". It is "" only when
// it is certain that nothing would.
func (b *Box) heldWork(ctx context.Context, state store.State) string {
	if state.Lost {
		return "files whose history cordon has lost"
	}
	const script = `git status --porcelain && git rev-list --all --reflog --not --remotes --tags $1`
	changes, err := link.Output(ctx, b, Command{Args: []string{"sh", "-c", script, "sh", state.Commit}}, nil)
	switch {
	case err != nil:
		return "files that could not be checked for changes"
	case strings.TrimSpace(string(changes)) != "":
		return "changes"
	}
	return ""
}
