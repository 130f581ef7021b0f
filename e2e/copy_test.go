package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// onHost runs a script in the user's directory. It must succeed.
func onHost(t *testing.T, env *testenv.Env, script string) string {
	t.Helper()
	return env.With("GIT_AUTHOR_NAME=user", "GIT_COMMITTER_NAME=user", "EMAIL=user@example.invalid").Run(t, "sh", "-c", script).Want(t, 0).Stdout
}

func wantPrinted(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestCopy(t *testing.T) {
	t.Parallel()
	user := testenv.New(t)
	name := user.Create(t, testenv.ServeRepo(t, testenv.Files{"a.txt": "a\n", "lib/b.txt": "b\n"}).URL)
	at := func(path string) string { return name + ":" + path }

	t.Run("as cp -r does", func(t *testing.T) {
		env := user.In(t.TempDir())
		onHost(t, env, "mkdir into content; echo old >old")
		for _, paths := range [][2]string{{"a.txt", "."}, {"a.txt", "old"}, {"lib", "new"}, {"lib/", "into"}, {"/work/repo/lib/.", "content"}} {
			env.Must(t, "cp", at(paths[0]), paths[1])
		}
		wantPrinted(t, onHost(t, env, "grep -r . . | sort"), "./a.txt:a\n./content/b.txt:b\n./into/lib/b.txt:b\n./new/b.txt:b\n./old:a\n")
	})
	t.Run("there and back", func(t *testing.T) {
		env := user.In(t.TempDir())
		onHost(t, env, "mkdir tree; cd tree\n"+testenv.RandomEdits(1)+testenv.RandomEdits(2))
		env.Must(t, "cp", "tree", at("~/tree"))
		env.Must(t, "cp", at("/home/cordon/tree"), "back")
		testenv.SameTree(t, filepath.Join(env.Dir, "back"), filepath.Join(env.Dir, "tree"))
		wantPrinted(t, env.Sh(t, name, "find ~/tree ! -uid 1000").Want(t, 0).Stdout, "")
	})
	t.Run("it sees what exec sees", func(t *testing.T) {
		env := user.In(t.TempDir())
		env.Sh(t, name, "echo scratch >/tmp/out").Want(t, 0)
		env.Must(t, "cp", at("/tmp/out"), ".")
		env.Must(t, "cp", at("/etc/passwd"), ".")
		env.Must(t, "cp", "out", at("/tmp/in"))
		env.Sh(t, name, "cat /tmp/in").Want(t, 0, "scratch")
		wantPrinted(t, onHost(t, env, "grep -c ^cordon: passwd"), "1\n")
		env.Cordon(t, "cp", "out", at("/usr/bin/")).Want(t, 4, "a box can write to")
	})
	t.Run("a planted link writes nothing outside", func(t *testing.T) {
		env, outside := user.In(t.TempDir()), t.TempDir()
		env.Sh(t, name, `mkdir /tmp/t && cd /tmp/t && ln -s `+outside+` out && ln -s .. up && git init -q && git init -q --bare b &&
			mkfifo pipe && cp /bin/true suid && chmod 6755 suid`).Want(t, 0)
		env.Cordon(t, "cp", at("/tmp/t"), ".").Want(t, 0, "t/out:", "t/up:", "t/.git:", "t/b:", "t/pipe:")
		wantPrinted(t, onHost(t, env, "find t ! -perm -4000 ! -perm -2000 | sort"), "t\nt/suid\n")

		onHost(t, env, "ln -s "+outside+" t/out")
		env.Sh(t, name, "cd /tmp/t && rm out && mkdir out && touch out/marker").Want(t, 0)
		env.Cordon(t, "cp", at("/tmp/t"), ".").Want(t, 0, "t/out: a file or link is in the way")
		onHost(t, env, "ln -s "+outside+" coverage; ln -s "+outside+"/page report.html")
		env.Cordon(t, "cp", at("lib"), "./coverage").Want(t, 5, "coverage is a link")
		env.Cordon(t, "report", name, "--html", "report.html").Want(t, 1, "report.html is a link")
		if entries, err := os.ReadDir(outside); err != nil || len(entries) > 0 {
			t.Errorf("outside the copy: %v, %v", entries, err)
		}
	})
	t.Run("bad input", func(t *testing.T) {
		env := user.In(t.TempDir())
		onHost(t, env, "echo keep >file; mkfifo pipe")
		env.Cordon(t, "cp", at("missing"), ".").Want(t, 3, "missing", "hint:")
		env.Cordon(t, "cp", "missing", at(".")).Want(t, 3, "missing")
		env.Cordon(t, "cp", at("a.txt"), "no/such/").Want(t, 3, "no/such")
		env.Cordon(t, "cp", "nobox:a", ".").Want(t, 3, "nobox")
		env.Cordon(t, "cp", "file", "other").Want(t, 2, "BOX:PATH")
		env.Cordon(t, "cp", at("/dev/zero"), ".").Want(t, 2, "neither a file nor a folder")
		env.Cordon(t, "cp", at("lib"), "file").Want(t, 5, "in the way")
		env.Cordon(t, "cp", at("a.txt"), "pipe").Want(t, 5, "in the way")
		env.Cordon(t, "cp", at(".git"), "stolen").Want(t, 5, "cordon pull")
		wantPrinted(t, onHost(t, env, "ls; cat file"), "file\npipe\nkeep\n")
	})
}
