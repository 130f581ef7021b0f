package testenv

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Binary returns the path of cordon, built from this checkout as make build does it.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	check(t, err)
	return path
}

// Root returns the top folder of this checkout.
func Root(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	check(t, err)
	return root
}

// startEnviron and startDir are taken before any test can change them.
var (
	startEnviron = os.Environ()
	startDir, _  = os.Getwd()
)

var moduleRoot = sync.OnceValues(func() (string, error) {
	cmd := exec.Command("go", "env", "GOMOD")
	cmd.Dir, cmd.Env = startDir, startEnviron
	goMod, err := cmd.Output()
	return filepath.Dir(strings.TrimSpace(string(goMod))), err
})

var build = sync.OnceValues(func() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	if err := dependOnSources(root); err != nil {
		return "", err
	}
	// The tests of several packages run at once, and share one binary.
	path := filepath.Join(root, "bin", "test", "cordon")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close() //nolint:errcheck // Exiting releases it too.
	cmd := exec.Command("make", "-C", root, "build", "BINARY="+path, "VERSION=test")
	cmd.Env = startEnviron
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("make build: %w\n%s", err, output)
	}
	return path, nil
})

// dependOnSources opens every source folder. go test notes what a test opens, and so does not
// reuse a result that another build of cordon gave.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{".git", "bin", "dist"}, entry.Name()) {
			return fs.SkipDir
		}
		return err
	})
}
