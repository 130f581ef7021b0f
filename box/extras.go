package box

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/archive"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/internal/source"
	"github.com/cordon/cordon/internal/work/call"
	"github.com/cordon/cordon/internal/work/transfer"
	"github.com/cordon/cordon/policy"
)

// copyExtras sends the files that CreateOptions.Copy names, from the source folder or else the current one.
func (d *draft) copyExtras(ctx context.Context) error {
	from := "."
	if d.intent.from.Kind == source.Directory {
		from = d.intent.from.Path
	}
	return d.client.copyNamed(ctx, d.source, from, d.intent.options.Copy)
}

// copyNamed gives each path the same place in the box as it has in the folder. A hostile folder may
// have made .env a link to the user's keys, so a link goes in as a link.
func (c *Client) copyNamed(ctx context.Context, runner link.Runner, folder string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	names := make([]string, len(paths))
	for at, spelled := range paths {
		if names[at], err = nameWithin(root, spelled); err != nil {
			return err
		}
	}
	to := transfer.Destination{Path: policy.RepoDir, From: transfer.Source{Path: "."}, IsDir: true}
	report, err := transfer.PlaceTool.Call(ctx, runner, to, call.Streams[CopyReport]{Send: func(out io.Writer) error {
		w := archive.NewWriter(out)
		for _, name := range names {
			if err := w.Add(root, name, filepath.Join(to.From.Name(), name)); err != nil {
				return err
			}
		}
		return w.Close()
	}})
	if err != nil {
		return err
	}
	c.warnOfOmissions(report)
	return exclude(ctx, runner, names)
}

func nameWithin(root *os.Root, spelled string) (string, error) {
	name := filepath.Clean(spelled)
	if top, err := filepath.Abs(root.Name()); err == nil && filepath.IsAbs(name) {
		name, _ = filepath.Rel(top, name) // Two absolute paths always have one.
	}
	if !filepath.IsLocal(name) || name == "." || name == ".git" || strings.Contains(name, "\n") {
		return "", fault.New(fault.Usage, "--copy %q is not a path inside %s", spelled, root.Name()).WithHint("`cordon cp` copies any other")
	}
	if _, err := root.Lstat(name); err != nil {
		return "", fault.New(fault.NotFound, "--copy %q: %w", spelled, err).WithHint("a relative path starts at %s", root.Name())
	}
	return name, nil
}

// exclude keeps paths from counting as the box's work.
func exclude(ctx context.Context, runner link.Runner, names []string) error {
	const script = `mkdir -p .git/info && for line; do grep -qsxF -e "$line" .git/info/exclude || printf '\n%s\n' "$line" >>.git/info/exclude; done`
	args := []string{"sh", "-c", script, "sh"}
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `)
	for _, name := range names {
		args = append(args, "/"+literal.Replace(name))
	}
	return link.Run(ctx, runner, Command{Args: args, Dir: policy.RepoDir}, nil, nil)
}
