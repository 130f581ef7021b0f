package archive_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/archive"
)

func copyTree(tb testing.TB, source, dest string) archive.Report {
	tb.Helper()
	var stream bytes.Buffer
	w := archive.NewWriter(&stream)
	w.SkipRepositories = true
	must(tb, w.AddPath(source, "top"))
	must(tb, w.Close())
	report, err := archive.Extract(&stream, openRoot(tb, dest), archive.Rules{Guarded: true, Only: "top", As: "."})
	must(tb, err)
	return report
}

func TestOrdinaryTreesCopy(t *testing.T) {
	source, dest := t.TempDir(), t.TempDir()
	plant(t, source, "a b/日本語.txt", "empty/", "-rf", "line\nbreak", `back\slash`, "..dots", "HEAD", "objects/x",
		strings.Repeat("long/", 60)+"file", "node_modules/.bin/tool -> ../tool/cli.js", "node_modules/tool/cli.js")
	modified := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	must(t, os.WriteFile(filepath.Join(source, "readonly"), nil, 0o400))
	must(t, os.Chtimes(filepath.Join(source, "readonly"), modified, modified))

	for range 2 {
		if report := copyTree(t, source, dest); report.LeftOutCount != 0 {
			t.Fatal(report.Notes())
		}
	}
	if got, want := listing(t, dest), listing(t, source); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := content(t, dest, "node_modules/.bin/tool"); got != "node_modules/tool/cli.js" {
		t.Errorf("the link reads %q", got)
	}
	info, err := os.Stat(filepath.Join(dest, "readonly"))
	must(t, err)
	if info.Mode() != 0o400 || !info.ModTime().Equal(modified) {
		t.Errorf("got mode %v and time %v", info.Mode(), info.ModTime())
	}
}

func TestTheWritersOmissionsReachTheReport(t *testing.T) {
	source, dest := t.TempDir(), t.TempDir()
	plant(t, source, ".git/config", "bare/HEAD", "bare/objects/", "bare/refs/", "kept")
	must(t, syscall.Mkfifo(filepath.Join(source, "pipe"), 0o600))
	var paths list
	for _, omission := range copyTree(t, source, dest).LeftOut {
		paths = append(paths, omission.Path)
	}
	if !slices.Equal(paths, list{"top/.git", "top/bare", "top/pipe"}) || !slices.Equal(listing(t, dest), list{"kept"}) {
		t.Errorf("left out %q, and copied %q", paths, listing(t, dest))
	}
}

func BenchmarkCopy20000SmallFiles(b *testing.B) {
	source, names := b.TempDir(), make(list, 20_000)
	for i := range names {
		names[i] = fmt.Sprintf("packages/%d/lib/%d.js", i/20, i)
	}
	plant(b, source, names...)
	for b.Loop() {
		copyTree(b, source, b.TempDir())
	}
}
