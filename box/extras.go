package box

import (
	"context"
	"io"
	"io/fs"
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
	return exclude(ctx, runner, root, names)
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

// maxExcluded is how many files of a folder are excluded one by one. git tries each pattern on every path.
const maxExcluded = 1000

// filesOf lists the files at or below name, so that what the box adds beside them still counts as
// work. A folder with too many stands for them.
func filesOf(root *os.Root, name string) (files []string) {
	if info, err := root.Lstat(name); err != nil || !info.IsDir() {
		return []string{name}
	}
	err := fs.WalkDir(root.FS(), name, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.Contains(file, "\n") {
			files = append(files, file)
		}
		if len(files) > maxExcluded {
			return fs.SkipAll
		}
		return nil
	})
	if err != nil || len(files) > maxExcluded {
		return []string{name}
	}
	return files
}

// exclude keeps what was copied from counting as the box's work.
func exclude(ctx context.Context, runner link.Runner, root *os.Root, names []string) error {
	const script = `mkdir -p .git/info && cd .git/info && touch exclude || exit
		new=$(LC_ALL=C grep -avxF -f exclude); [ -z "$new" ] || printf '\n%s\n' "$new" >>exclude`
	var patterns strings.Builder
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `)
	for _, name := range names {
		for _, file := range filesOf(root, name) {
			patterns.WriteString("/" + literal.Replace(file) + "\n")
		}
	}
	return link.Run(ctx, runner, Command{Args: []string{"sh", "-c", script}, Dir: policy.RepoDir}, strings.NewReader(patterns.String()), nil)
}
