package testenv_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

func TestGitServerServesNewCommitsToThoseWithThePassword(t *testing.T) {
	t.Parallel()
	repo := testenv.NewPrivateGitServer(t, "user", "made-up").Repo(t, "group/app", testenv.Txtar("-- a --\n1\n"))
	commit := repo.Commit(t, testenv.Files{"b/c": "2"})

	client := testenv.NewRepo(t, nil)
	client.Git(t, "fetch", "--depth=1", strings.Replace(repo.URL, "//", "//user:made-up@", 1), commit)
	if got := client.Git(t, "ls-tree", "-r", "--name-only", "FETCH_HEAD"); got != "a\nb/c" {
		t.Errorf("fetched the files %q", got)
	}

	anonymous := exec.Command("git", "ls-remote", repo.URL)
	anonymous.Env = []string{"GIT_TERMINAL_PROMPT=0", "GIT_CONFIG_NOSYSTEM=1"}
	if err := anonymous.Run(); err == nil {
		t.Error("the repository was read with no password")
	}
}

func TestNPMInstallsAProjectFromTheRegistry(t *testing.T) {
	t.Parallel()
	npm, err := exec.LookPath("npm")
	if err != nil || testing.Short() {
		t.Skip("runs the host's npm, which is missing or left out by -short")
	}
	registry := testenv.NewNPMRegistry(t)
	registry.Publish(t, testenv.Files{
		"package.json": `{"name":"@made/up","version":"1.2.3","scripts":{"postinstall":"echo ran >marker"}}`,
	})
	dir := t.TempDir()
	registry.Project(t, "@made/up").Write(t, dir)

	install := exec.Command(npm, "ci", "--no-audit", "--no-update-notifier", "--registry", registry.URL)
	install.Dir, install.Env = dir, []string{"HOME=" + t.TempDir(), "PATH=" + filepath.Dir(npm) + ":/usr/bin:/bin"}
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if got := testenv.ReadFiles(t, dir)["node_modules/@made/up/marker"]; got != "ran\n" {
		t.Errorf("the install script wrote %q; the registry saw %q", got, registry.Requests())
	}
}
