package testenv

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// Files maps slash-separated paths to contents. A file that starts with #! is executable.
type Files map[string]string

// Txtar reads files that each follow a "-- path --" line.
func Txtar(archive string) Files {
	files := Files{}
	for _, file := range txtar.Parse([]byte(archive)).Files {
		files[file.Name] = string(file.Data)
	}
	return files
}

// ReadFiles reads every regular file under dir.
func ReadFiles(t testing.TB, dir string) Files {
	t.Helper()
	files, tree := Files{}, os.DirFS(dir)
	check(t, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(tree, path)
		files[path] = string(content)
		return err
	}))
	return files
}

// Write puts the files under dir, making folders as needed.
func (f Files) Write(t testing.TB, dir string) {
	t.Helper()
	for name, content := range f {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(content), fileMode(content)))
	}
}

func fileMode(content string) fs.FileMode {
	if strings.HasPrefix(content, "#!") {
		return 0o755
	}
	return 0o644
}
