package archive_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/archive"
	"github.com/cordon/cordon/internal/fault"
)

type list = []string

var guarded = map[string]struct {
	before, entries, after list
	leftOut                int
}{
	"paths that leave": {entries: list{"../x", "a/../../x", "/x", "ok"}, after: list{"ok"}, leftOut: 3},
	"links that leave": {entries: list{"a -> /etc", "b -> ..", "d/c -> ../../x"}, leftOut: 3},
	"links that stay": {
		entries: list{"d/e/up -> ../../f", "f", "gone -> ./missing/"},
		after:   list{"d/", "d/e/", "d/e/up -> ../../f", "f", "gone -> ./missing/"},
	},
	"a chain that climbs": {entries: list{"a -> .", "b -> a/.."}, after: list{"a -> ."}, leftOut: 1},
	"a write through a link": {
		entries: list{"d/", "a -> d", "a/x"}, after: list{"a -> d", "d/"}, leftOut: 1,
	},
	"a write through the user's link": {
		before: list{"a -> ../outside"}, entries: list{"a/", "a/x", "a/y"}, after: list{"a -> ../outside"}, leftOut: 1,
	},
	"a file over the user's link": {before: list{"a -> ../outside/keep"}, entries: list{"a"}, after: list{"a"}},
	"a link by way of the user's": {
		before: list{"a -> ../outside"}, entries: list{"b -> c/a/keep", "c -> ."},
		after: list{"a -> ../outside", "c -> ."}, leftOut: 1,
	},
	"hard links": {
		before: list{"mine"}, entries: list{"a", "b => a", "c => mine", "d => ../outside/keep"},
		after: list{"a", "b", "mine"}, leftOut: 2,
	},
	"a pipe": {entries: list{"p|"}, leftOut: 1},
	".git, however spelled": {
		entries: list{".git/", ".git/config", "d/.GIT/x", ".g\u200cit", ".git .", "GIT~1/x", "l -> .git/config", ".gitignore"},
		after:   list{".gitignore", "d/"}, leftOut: 6,
	},
	"a bare repository": {
		entries: list{"r/refs/", "r/objects/", "r/HEAD", "w/HEAD", "w/commondir"},
		after:   list{"r/", "r/objects/", "r/refs/", "w/", "w/HEAD"}, leftOut: 2,
	},
	"a repository completed by a second copy": {
		before: list{"HEAD", "refs/"}, entries: list{"objects/x"}, after: list{"HEAD", "refs/"}, leftOut: 1,
	},
	"the user's bare repository": {
		before: list{"r/HEAD", "r/objects/", "r/refs/"}, entries: list{"r/config"},
		after: list{"r/", "r/HEAD", "r/objects/", "r/refs/"}, leftOut: 1,
	},
	"a folder in the way": {before: list{"d/keep"}, entries: list{"d"}, after: list{"d/", "d/keep"}, leftOut: 1},
	"odd names":           {entries: list{"\x1b]0;x\a", strings.Repeat("n", 300), strings.Repeat("d/", 300)}, leftOut: 3},
}

func TestGuardedExtraction(t *testing.T) {
	for name, c := range guarded {
		t.Run(name, func(t *testing.T) {
			dest, report := extractConfined(t, c.before, c.entries)
			if got := listing(t, dest); !slices.Equal(got, c.after) || report.LeftOutCount != c.leftOut {
				t.Errorf("got %q, leaving out %q; want %q, leaving out %d", got, report.Notes(), c.after, c.leftOut)
			}
		})
	}
}

// extractConfined extracts beside a folder named outside, and checks that nothing there changed.
func extractConfined(t *testing.T, before, entries list) (string, archive.Report) {
	t.Helper()
	parent := t.TempDir()
	dest := filepath.Join(parent, "dest")
	plant(t, parent, "outside/keep")
	plant(t, dest, before...)
	report, err := archive.Extract(tarOf(entries...), openRoot(t, dest), archive.Rules{Guarded: true})
	must(t, err)
	beside := slices.DeleteFunc(listing(t, parent), func(entry string) bool { return strings.HasPrefix(entry, "dest/") })
	if !slices.Equal(beside, list{"outside/", "outside/keep"}) || content(t, parent, "outside/keep") != "outside/keep" {
		t.Fatalf("the extraction reached outside: %q", beside)
	}
	return dest, report
}

func FuzzExtract(f *testing.F) {
	for _, c := range guarded {
		f.Add(strings.Join(c.entries, "\n"))
	}
	f.Fuzz(func(t *testing.T, script string) {
		if len(script) > 2000 {
			t.Skip("such paths outgrow what the checks below can name")
		}
		dest, _ := extractConfined(t, list{"out -> ../outside"}, strings.Split(script, "\n"))
		realDest, err := filepath.EvalSymlinks(dest)
		must(t, err)
		must(t, filepath.Walk(dest, func(path string, info fs.FileInfo, err error) error {
			must(t, err)
			if info.Mode()&^(fs.ModePerm|fs.ModeDir|fs.ModeSymlink) != 0 || strings.EqualFold(info.Name(), ".git") {
				t.Errorf("made %q with mode %v", path, info.Mode())
			}
			resolved, err := filepath.EvalSymlinks(path)
			if err == nil && path != filepath.Join(dest, "out") && !strings.HasPrefix(resolved+"/", realDest+"/") {
				t.Errorf("%q leads to %q", path, resolved)
			}
			return nil
		}))
	})
}

func TestOnlyTheNameThatWasAskedFor(t *testing.T) {
	dest := t.TempDir()
	stream := tarOf("dist/a", ".bashrc", "dist/../x", "dist/up -> ../.bashrc", "dist -> .")
	report, err := archive.Extract(stream, openRoot(t, dest), archive.Rules{Guarded: true, Only: "dist", As: "copy"})
	must(t, err)
	if got := listing(t, dest); !slices.Equal(got, list{"copy/", "copy/a"}) || report.LeftOutCount != 4 {
		t.Errorf("got %q, leaving out %q", got, report.Notes())
	}
}

func TestLimits(t *testing.T) {
	for name, entries := range map[string]list{
		"entries":          {"a", "b", "c", "d"},
		"entries left out": {"/a", "/b", "/c", "/d"},
		"implied folders":  {"a/b/c/d/e", "f"},
		"bytes":            {strings.Repeat("a", 21)},
		"hard links":       {strings.Repeat("a", 11), "b => aaaaaaaaaaa"},
	} {
		rules := archive.Rules{Limits: archive.Limits{Entries: 3, Bytes: 20}}
		if _, err := archive.Extract(tarOf(entries...), openRoot(t, t.TempDir()), rules); !fault.Is(err, fault.Limit) {
			t.Errorf("%s: got %v, want a limit", name, err)
		}
	}
}

func TestACutStreamKeepsTheOldFile(t *testing.T) {
	dest := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dest, "notes"), []byte("old"), 0o644))
	_, err := archive.Extract(io.LimitReader(tarOf("notes"), 514), openRoot(t, dest), archive.Rules{})
	if err == nil || content(t, dest, "notes") != "old" || len(listing(t, dest)) != 1 {
		t.Errorf("got %v, and the folder holds %q", err, listing(t, dest))
	}
}

func TestNamesThatDifferByCaseOrNormalisation(t *testing.T) {
	names := list{"Makefile", "makefile", "caf\u00e9", "cafe\u0301"}
	dest, report := extractConfined(t, nil, names)
	// Whether or not this file system merges them, none may be overwritten by its twin.
	if kept := listing(t, dest); len(kept)+report.LeftOutCount != len(names) || content(t, dest, names[0]) != names[0] ||
		content(t, dest, names[2]) != names[2] {
		t.Errorf("kept %q, leaving out %q", kept, report.Notes())
	}
}
