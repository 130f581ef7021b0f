package archive

import (
	"errors"
	"os"
	"strings"
	"testing"
)

// Few Linux machines have a file system that folds case, so the maker stands in for one.
func TestANameThatTheFileSystemMergesIsRefused(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	folding := func(dir *os.Root, name string) error { return dir.Symlink(name, strings.ToLower(name)) }
	dest := newFolders(root, true)
	if err := dest.put("makefile", folding); err != nil {
		t.Fatal(err)
	}
	err = dest.put("Makefile", folding)
	if kept, _ := root.Readlink("makefile"); !errors.Is(err, errCollides) || kept != "makefile" {
		t.Errorf("got %v, and the first is now %q", err, kept)
	}
}
