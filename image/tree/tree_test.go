package tree

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/guest/feed"
	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/internal/testenv"
)

// server stands where a container would, and runs the same code or a hostile guest's.
type server func(dir string, requests io.Reader, answers io.Writer) error

func (s server) Exec(_ context.Context, cmd link.Command, stdio link.Stdio) (link.Exit, error) {
	return link.Exit{}, s(cmd.Args[1], stdio.Stdin, stdio.Stdout)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAViewHasTheRepositoryAndNothingOutsideIt(t *testing.T) {
	outer := t.TempDir()
	dir := filepath.Join(outer, "repo")
	testenv.Files{
		"secret": "outside", "repo/a b/package.json": "\ufeff{}", "repo/run": "#!/bin/sh", "repo/.git/config": "",
		"repo/node_modules/x/package.json": "", "repo/target/CACHEDIR.TAG": "", "repo/target/Cargo.toml": "",
	}.Write(t, outer)
	must(t, errors.Join(
		os.Symlink("../secret", filepath.Join(dir, "escape")), os.Symlink(filepath.Join(outer, "secret"), filepath.Join(dir, "absolute")),
		os.Symlink("run", filepath.Join(dir, "alias")), os.Symlink(".", filepath.Join(dir, "loop")), syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600),
	))
	must(t, Read(t.Context(), server(feed.Serve), dir, func(files *Tree) error {
		if got, want := files.Under("."), []string{"a b/package.json", "alias", "run"}; !slices.Equal(got, want) {
			t.Errorf("listed %q, want %q", got, want)
		}
		if text, err := files.Text("a b/package.json"); string(text) != "{}" {
			t.Errorf("read %q, %v", text, err)
		}
		if file, err := files.File("alias"); !file.Executable || string(file.Data) != "#!/bin/sh" {
			t.Errorf("read %+v, %v", file, err)
		}
		if _, err := files.File("escape"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a link out of the repository gave %v", err)
		}
		return nil
	}))
}

func TestAnOversizedFileFailsAlone(t *testing.T) {
	dir := t.TempDir()
	testenv.Files{"huge": "", "small": "fine"}.Write(t, dir)
	must(t, os.Truncate(filepath.Join(dir, "huge"), feed.MaxFileSize+1))
	must(t, Read(t.Context(), server(feed.Serve), dir, func(files *Tree) error {
		if err := files.Load("huge", "small"); !fault.Is(err, fault.Limit) {
			t.Errorf("loading gave %v", err)
		}
		_, err := files.Text("small")
		return err
	}))
}

func TestAHostileGuestCannotNameOutsidePathsOrPassOffHalfAView(t *testing.T) {
	var answer bytes.Buffer
	answer.WriteString("../up\x00/etc/passwd\x00a//b\x00.\x00ok\x00ok\x00\x00")
	must(t, binary.Write(&answer, binary.BigEndian, feed.Header{Readable: true, Size: 100}))
	hostile := server(func(_ string, _ io.Reader, answers io.Writer) error {
		_, err := answer.WriteTo(answers)
		return err
	})
	err := Read(t.Context(), hostile, "/", func(files *Tree) error {
		if got := files.Under("."); !slices.Equal(got, []string{"ok"}) {
			t.Errorf("listed %q", got)
		}
		_, _ = files.File("ok")
		return nil
	})
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a cut-off file gave %v", err)
	}
}

func TestUnderTakesWholeFolderNames(t *testing.T) {
	files := OfText(map[string]string{"a": "", "a-b/x": "", "a.b/x": "", "a/x": "", "a/y/z": "", "a0/x": "", "ab/x": ""})
	if got := files.Under("a"); !slices.Equal(got, []string{"a/x", "a/y/z"}) {
		t.Errorf("got %q", got)
	}
}

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"packages/*", "packages/a", true},
		{"./packages/*/", "packages/a", true},
		{"packages/*", "packages/a/b", false},
		{"packages/**", "packages/a/b", true},
		{"**/test/**", "a/test", true},
		{"**/test/**", "a/tests/b", false},
		{"packages/{a,b}", "packages/b", true},
		{"{apps,libs}/x-{a,b*}", "libs/x-bc", true},
		{"packages/{a,b}", "packages/c", false},
		{strings.Repeat("{a,a}", 200), strings.Repeat("a", 199) + "b", false},
		{"[", "[", false},
		{strings.Repeat("**/", 200) + "x", strings.Repeat("a/", 200) + "y", false},
	} {
		if got := Match(c.pattern, c.name); got != c.want {
			t.Errorf("Match(%.30q, %.30q) = %t", c.pattern, c.name, got)
		}
	}
}
