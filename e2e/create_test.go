package e2e

import (
	"crypto/rand"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// wantNoBoxLeft fails the test if the user has a container, a volume, or a box's files on the host.
func wantNoBoxLeft(t *testing.T, env *testenv.Env) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(env.CordonHome, "state", "[bl]o*", "*"))
	if left := testenv.Owned(t, env.Owner()); len(left.Containers)+len(left.Volumes)+len(files) > 0 {
		t.Errorf("left behind: %+v %v", left, files)
	}
}

func TestTheRepositoryNeverTouchesTheHostsDisk(t *testing.T) {
	t.Parallel()
	env, marker, temp := testenv.New(t), rand.Text(), t.TempDir()
	registry := testenv.NewNPMRegistry(t)
	registry.Publish(t, testenv.Files{"package.json": `{"name":"dep","version":"1.0.0"}`})
	env.Config(t, registry.Config())
	files := registry.Project(t, "dep")
	files["secret.txt"] = marker
	files["package.json"] = strings.Replace(files["package.json"], "{", `{"description":"`+marker+`",`, 1)

	env = env.With("TMPDIR=" + temp)
	name := env.Create(t, testenv.ServeRepo(t, files).URL)
	env.Sh(t, name, "cat secret.txt package.json").Want(t, 0, marker)
	search := func(dirs ...string) testenv.Result {
		return env.Run(t, "grep", append([]string{"-rlF", "--devices=skip", marker}, dirs...)...)
	}
	search(env.Home, env.CordonHome, env.Dir, temp).Want(t, 1)
	// The search does find it once the user has asked for the file.
	env.Must(t, "cp", name+":secret.txt", env.Dir)
	search(env.Dir).Want(t, 0)
}

func TestAFailedCreateLeavesNothing(t *testing.T) {
	t.Parallel()
	env, repo := testenv.New(t), testenv.ServeRepo(t, testenv.Files{"a": "a"})
	env.Cordon(t, "create", repo.URL+"-missing").Want(t, 3, "hint:")
	env.Cordon(t, "create", repo.URL, "--ref", "no-such-ref").Want(t, 3, "no-such-ref", "hint:")
	env.Cordon(t, "create", repo.URL, "--cpus", "4096").Want(t, 2, "--cpus")
	env.Cordon(t, "create", repo.URL, "--runtime", "no-such-runtime").Want(t, 2, "no-such-runtime")
	wantNoBoxLeft(t, env)

	asked := make(chan struct{}, 8)
	stalled := testenv.Serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	create := env.Command(t, "cordon", "create", stalled.URL+"/slow.git")
	if err := create.Start(); err != nil {
		t.Fatal(err)
	}
	<-asked
	env.Cordon(t, "exec", "slow", "--", "true").Want(t, 125, "not ready")
	env.Cordon(t, "create", repo.URL, "--name", "slow").Want(t, 5)
	if err := create.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if code, err := testenv.ExitCode(create.Wait()); code != 143 {
		t.Errorf("an interrupted create exits with %d: %v", code, err)
	}
	env.Cordon(t, "create", stalled.URL+"/slow.git", "--phase-timeout", "1s").Want(t, 1, "longer than 1s", "--phase-timeout")
	wantNoBoxLeft(t, env)
}

func TestACreateOutlivesTheReaderOfItsProgress(t *testing.T) {
	t.Parallel()
	env, repo := testenv.New(t), testenv.ServeRepo(t, testenv.Files{"a": "a"})
	env.Run(t, "sh", "-c", `"$0" create "$1" --name piped 2>&1 | true`, testenv.Binary(t), repo.URL).Want(t, 0)
	env.Sh(t, "piped", "cat a").Want(t, 0)
}

func TestABoxWhoseStateIsLostHasNoNetworkAndHoldsWork(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	server := testenv.Serve(t, http.NotFoundHandler())
	target := strings.Replace(server.URL, "http://127.0.0.1", "host.cordon.internal", 1)
	name := env.Create(t, testenv.ServeRepo(t, testenv.Files{"a": "a"}).URL, "--network", "allowlist", "--allow", target)
	env.Sh(t, name, "curl -sS "+target).Want(t, 0, "404")

	env.Must(t, "stop", name)
	if err := os.RemoveAll(filepath.Join(env.CordonHome, "state")); err != nil {
		t.Fatal(err)
	}
	env.Sh(t, name, "cat a && ! curl -sS "+target).Want(t, 0)
	env.Cordon(t, "destroy", name).Want(t, 5)
	env.Must(t, "destroy", name, "--force")
	wantNoBoxLeft(t, env)
}

func TestBoxesBelongToTheirHome(t *testing.T) {
	t.Parallel()
	mine, theirs, repo := testenv.New(t), testenv.New(t), testenv.ServeRepo(t, testenv.Files{"a": "a"})
	// Too long a path for a socket.
	deep := theirs.With("CORDON_HOME=" + filepath.Join(t.TempDir(), strings.Repeat("deep ", 30)))
	t.Cleanup(func() { deep.Cordon(t, "destroy", "--all", "--force") })
	mine.Create(t, repo.URL, "--name", "same")
	deep.Create(t, repo.URL, "--name", "same")
	theirs.Cordon(t, "exec", "same", "--", "true").Want(t, 125, "no box")
	mine.Must(t, "destroy", "--all")
	deep.Sh(t, "same", "cat a").Want(t, 0)
	deep.Must(t, "destroy", "same")
}

func TestBadInputNeedsNoEngine(t *testing.T) {
	t.Parallel()
	env := testenv.WithoutEngine(t)
	const url = "https://forge.invalid/owner/repo"
	env.Cordon(t, "create", url).Want(t, 1, "no Docker engine", "hint:")
	env.Cordon(t, "list", "--json").Want(t, 1, `{"schemaVersion":1,"error":{"code":"NO_ENGINE"`)
	env.Cordon(t, "doctor").Want(t, 1, "FAIL", "no Docker engine")
	env.Cordon(t, "create", url, "--name", "../up").Want(t, 2, "not a name", "hint:")
	env.Cordon(t, "create", url, "--network", "open").Want(t, 2, "not a network policy")
	env.Cordon(t, "create", url, "--memory", "1k").Want(t, 2, "at least")
	env.Cordon(t, "create", url, "--profile", "none").Want(t, 3, "no profile")
	env.Cordon(t, "craete", "--json").Want(t, 2, `"code":"USAGE"`)
	env.Cordon(t, "open", url, "--dry-run").Want(t, 0, "would create", "offline")
	if result := env.Cordon(t, "create", url, "--name", "\x1b]0;title\a").Want(t, 2); strings.Contains(result.Stderr, "\x1b") {
		t.Error(result)
	}

	env.Config(t, "memory = '1g'\npids = 100\ncpus = 1\n")
	env.With("CORDON_MEMORY=2g", "CORDON_PIDS=200").Cordon(t, "create", url, "--dry-run", "--json", "--memory", "3g").
		Want(t, 0, `"memory":"3GiB"`, `"pids":200`, `"cpus":1`)
}
