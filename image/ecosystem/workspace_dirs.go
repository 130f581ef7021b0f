package ecosystem

import (
	"path"
	"slices"

	"github.com/cordon/cordon/image/tree"
)

// workspaceDirs returns the other folders that hold manifest and that a workspace in root lists.
func workspaceDirs(files *tree.Tree, manifest, root string, members, excluded []string) []string {
	var dirs []string
	for _, file := range files.Named(manifest) {
		dir := path.Dir(file)
		relative, within := tree.Relative(dir, root)
		fits := func(pattern string) bool {
			sibling, inside := tree.Resolve(root, pattern)
			return within && tree.Match(pattern, relative) || !within && inside && tree.Match(sibling, dir)
		}
		if dir != root && slices.ContainsFunc(members, fits) && !slices.ContainsFunc(excluded, fits) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
