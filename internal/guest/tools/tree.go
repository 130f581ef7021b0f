package tools

import (
	"errors"
	"os"

	"github.com/cordon/cordon/internal/archive"
	"github.com/cordon/cordon/internal/guest/feed"
)

func init() {
	register("tree-serve", func(args []string) error { return feed.Serve(args[0], os.Stdin, os.Stdout) })
	register("tree-write", writeTree)
}

// writeTree unpacks stdin into the folder args[0].
func writeTree(args []string) error {
	if err := os.MkdirAll(args[0], 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(args[0])
	if err != nil {
		return err
	}
	defer root.Close()
	report, err := archive.Extract(os.Stdin, root, archive.Rules{})
	if err == nil && report.LeftOutCount > 0 {
		return errors.New(report.Notes()[0])
	}
	return err
}
