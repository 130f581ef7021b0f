package e2e

import (
	"path/filepath"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

func TestLocalSources(t *testing.T) {
	t.Parallel()
	user := testenv.New(t)
	repo := testenv.NewRepo(t, testenv.Files{"a": "old\n", ".gitignore": ".env\nconf\n"})
	repo.Git(t, "tag", "v1")
	repo.Commit(t, testenv.Files{"a": "new\n"})

	t.Run("a hostile folder runs nothing, and reads nothing else", func(t *testing.T) {
		env := user.In(t.TempDir())
		testenv.Files{"key": "private", "bin/git": "#!/bin/sh\ntouch " + env.Dir + "/ran\n"}.Write(t, env.Dir)
		onHost(t, env, `git clone -q `+repo.Dir+` folder; cd folder; git config core.fsmonitor ../bin/git; cp ../bin/git .git/hooks/post-checkout
			ln -s ../key link; ln -s "$PWD/../key" .env; mkdir conf; echo mine >conf/x`)
		name := env.With("PATH="+filepath.Join(env.Dir, "bin")).Create(t, "folder", "--copy", ".env", "--copy", "conf/x")
		const look = "readlink link; cat conf/x; git config core.fsmonitor; ls .git/hooks | grep -v sample; grep -rsl private .; git log --oneline | wc -l"
		wantPrinted(t, env.Sh(t, name, look).Stdout, "../key\nmine\n2\n")
		onHost(t, env, "test ! -e ran")
		env.Must(t, "destroy", name)
	})
	t.Run("a plain folder", func(t *testing.T) {
		env := user.In(t.TempDir())
		testenv.Files{"a": "a\n"}.Write(t, env.Dir)
		env.Create(t, ".")
		env.Must(t, "run", "-c", "echo box >>a")
		env.Must(t, "pull", "--apply")
		wantPrinted(t, onHost(t, env, "ls -A; cat a"), "a\na\nbox\n")
		env.Must(t, "destroy")
	})
	t.Run("a new file in a copied folder is work", func(t *testing.T) {
		env := user.In(t.TempDir())
		onHost(t, env, "git clone -q "+repo.Dir+" .; mkdir data; echo x >'data/a [b]'; echo data >.git/info/exclude")
		name := env.Create(t, ".", "--copy", "data")
		env.Must(t, "run", "--copy", "data", "--", "touch", "data/new")
		wantPrinted(t, env.Must(t, "diff", name, "--stat"), "added  data/new\n")
	})
	t.Run("a copied file that the box changed is never lost", func(t *testing.T) {
		env := user.In(t.TempDir())
		onHost(t, env, "git clone -q "+repo.Dir+" .; echo first >.env; echo .env >.git/info/exclude")
		env.Create(t, ".", "--copy", ".env")
		run := func(script string, flags ...string) testenv.Result {
			return env.Cordon(t, append([]string{"run", "--copy", ".env", "-c", script}, flags...)...)
		}
		onHost(t, env, "echo second >.env")
		run("cat .env; rm .env").Want(t, 0, "second")
		run("cat .env; echo box >.env").Want(t, 0, "second")
		run("cat .env").Want(t, 0, "box")
		onHost(t, env, "echo third >.env")
		run("true").Want(t, 125, ".env", "--overwrite")
		env.Cordon(t, "run", "-c", "cat .env").Want(t, 0, "box")
		run("cat .env", "--overwrite").Want(t, 0, "third")
	})
	t.Run("a ref of a bare repository", func(t *testing.T) {
		env := user.In(t.TempDir())
		onHost(t, env, "git clone -q --bare "+repo.Dir+" bare.git")
		env.Sh(t, env.Create(t, "bare.git", "--ref", "v1"), "cat a").Want(t, 0, "old")
		env.Cordon(t, "create", "bare.git", "--ref", "v9").Want(t, 3, "v9")
	})
	t.Run("an archive", func(t *testing.T) {
		env := user.In(t.TempDir())
		repo.Git(t, "archive", "--prefix=project-main/", "--format=zip", "-o", filepath.Join(env.Dir, "My Project.ZIP"), "HEAD")
		name := env.Create(t, "My Project.ZIP")
		env.Sh(t, name, "git status --short; echo box >>a").Want(t, 0)
		env.Cordon(t, "pull", name, "--patch", "-").Want(t, 0, " new\n+box\n")
	})
	t.Run("refusals", func(t *testing.T) {
		env := user.In(t.TempDir())
		testenv.Files{"page.zip": "<html>Sign in</html>", "stolen/.git": "gitdir: " + repo.Dir + "/.git\n"}.Write(t, env.Dir)
		onHost(t, env, "git clone -q --shared "+repo.Dir+" shared")
		env.Cordon(t, "create", "page.zip").Want(t, 2, "whole .zip")
		env.Cordon(t, "create", "stolen").Want(t, 2, "does not point back")
		env.Cordon(t, "create", "shared").Want(t, 2, "alternates")
		env.Cordon(t, "create", repo.Dir, "--copy", "missing").Want(t, 3, "missing")
	})
}
