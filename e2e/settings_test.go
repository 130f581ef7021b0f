package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/box"
	"github.com/cordon/cordon/internal/testenv"
	"github.com/cordon/cordon/policy"
)

func TestProfileCommands(t *testing.T) {
	t.Parallel()
	env := testenv.WithoutEngine(t)
	env.Cordon(t, "profile", "list", "--json").Want(t, 0, `"profiles":[]`)
	env.Cordon(t, "profile", "path", "web").Want(t, 3, "profile init web")
	env.Cordon(t, "profile", "init", "../web").Want(t, 2)

	path := strings.TrimSpace(env.Must(t, "profile", "init", "Web"))
	env.Cordon(t, "profile", "path", "web").Want(t, 0, path)
	env.Must(t, "create", "example.invalid/a/b", "--dry-run", "--profile", "web")

	testenv.Files{"web.toml": "pids = 77\n", "bad.toml": "\nmemroy = '1g'\n", "My Own.toml": ""}.Write(t, filepath.Dir(path))
	env.Cordon(t, "profile", "init", "web").Want(t, 5, "exists")
	if content, err := os.ReadFile(path); string(content) != "pids = 77\n" {
		t.Errorf("init left %q, %v", content, err)
	}
	env.Cordon(t, "profile", "list").Want(t, 0, "web", `bad.toml:2: unknown key "memroy"`, "rename it to my-own.toml")
}

func TestSettingsPrecedence(t *testing.T) {
	t.Parallel()
	env := testenv.WithoutEngine(t)
	env.Config(t, "memory = '1g'\ncpus = 1\npids = 101\ndisk = '1g'\ndeny = ['a.invalid']\n")
	testenv.Files{"profiles/p.toml": "cpus = 2\npids = 102\ndisk = '2g'\ndeny = ['b.invalid']\n"}.Write(t, env.CordonHome)
	printed := env.With("CORDON_PROFILE=p", "CORDON_PIDS=103", "CORDON_DISK=3g").
		Must(t, "create", "example.invalid/a/b", "--dry-run", "--json", "--disk", "4g", "--deny", "c.invalid")
	got := testenv.JSON[box.Intent](t, printed).Settings
	if got.Limits != (policy.Limits{Memory: policy.GiB, CPUs: 2, Pids: 103, Disk: 4 * policy.GiB}) || len(got.Deny) != 3 {
		t.Errorf("got %+v", got)
	}
}
