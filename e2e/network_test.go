package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
	"github.com/cordon/cordon/network"
	"github.com/cordon/cordon/policy"
)

// netNoProxy starts a script whose programs must do without proxy variables.
const netNoProxy = "unset $(env | grep -io '^[a-z_]*proxy'); "

// netServer answers "hello" on the host's loopback, and holds /hold open. It returns its rule.
func netServer(t *testing.T) (server *testenv.Server, rule string) {
	server = testenv.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "hello")
		if r.URL.Path == "/hold" {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	}))
	return server, netAlias(server.URL)
}

func netAlias(url string) string {
	return strings.Replace(url, "http://127.0.0.1", network.HostAlias, 1)
}

// netLogged returns the first event for HOST or HOST:PORT that has the given verdict.
func netLogged(t *testing.T, env *testenv.Env, box string, phase policy.Phase, target string, allowed bool) network.Event {
	t.Helper()
	events := testenv.JSON[struct{ Events []network.Event }](t, env.Must(t, "net", "log", box, "--json")).Events
	at := slices.IndexFunc(events, func(e network.Event) bool { return e.Phase == phase && e.Target() == target && e.Allowed == allowed })
	if at < 0 {
		t.Fatalf("the log has no %s in %s with allowed=%v:\n%s", target, phase, allowed, env.Must(t, "net", "log", box))
	}
	return events[at]
}

// netStart starts cordon, and reads its output up to a line that holds the text.
func netStart(t *testing.T, env *testenv.Env, text string, args ...string) (cmd *exec.Cmd, line string, rest *bufio.Scanner) {
	t.Helper()
	cmd = env.Command(t, "cordon", args...)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	rest = bufio.NewScanner(stdout)
	return cmd, netAwait(t, rest, text), rest
}

func netAwait(t *testing.T, lines *bufio.Scanner, text string) string {
	t.Helper()
	for lines.Scan() {
		if strings.Contains(lines.Text(), text) {
			return lines.Text()
		}
	}
	t.Fatalf("the output ended without %q", text)
	return ""
}

func TestAllowlistBox(t *testing.T) {
	t.Parallel()
	env, registry := testenv.New(t), testenv.NewNPMRegistry(t)
	registry.Publish(t, testenv.Files{"package.json": `{"name":"first","version":"1.0.0"}`})
	registry.Publish(t, testenv.Files{"package.json": `{"name":"second","version":"1.0.0"}`, "index.js": "console.log('second runs')"})
	env.Config(t, registry.Config())
	repo := testenv.ServeRepo(t, registry.Project(t, "first"))
	_, rule := netServer(t)
	const box = "open"
	env.Cordon(t, "create", repo.URL, "--allow", "a..b").Want(t, 2, "a..b")
	env.Cordon(t, "create", repo.URL, "--name", box, "--quiet", "--network", "allowlist", "--allow", "@registries", "--allow", rule).
		Want(t, 0, "EXPERIMENTAL", "can be sent data")

	t.Run("programs need no proxy settings", func(t *testing.T) {
		gitURL := netAlias(repo.URL)
		gitRule, _, _ := strings.Cut(gitURL, "/")
		env.Must(t, "net", "allow", box, gitRule)
		script := fmt.Sprintf(`curl -fsS http://%s && node -e "fetch('http://%[1]s').then(r => r.text()).then(console.log)" && git ls-remote http://%s`, rule, gitURL)
		env.Sh(t, box, netNoProxy+script).Want(t, 0, "hello\nhello\n", "refs/heads/main")
		env.Sh(t, box, script).Want(t, 0, "hello\nhello\n", "refs/heads/main")
		if event := netLogged(t, env, box, policy.PhaseRun, rule, true); event.Count < 2 || event.BytesDown == 0 {
			t.Errorf("the log has %+v", event)
		}
	})
	t.Run("npm installs a new package", func(t *testing.T) {
		env.Sh(t, box, `npm install second && node -e "require('second'); require.resolve('first/package.json')"`).Want(t, 0, "second runs")
		netLogged(t, env, box, policy.PhaseRun, strings.TrimPrefix(registry.URL, "http://"), true)
	})
	t.Run("a refusal is logged and explained", func(t *testing.T) {
		_, _, followed := netStart(t, env, "clone", "net", "log", box, "--follow")
		env.Sh(t, box, netNoProxy+"curl -sS https://refused.invalid").Want(t, 6, "refused refused.invalid", "cordon net allow open refused.invalid")
		netAwait(t, followed, "refused.invalid")
		env.Sh(t, box, netNoProxy+"! curl -sS -H 'Host: other.invalid' http://"+rule).Want(t, 0, "another host, other.invalid")
		env.Cordon(t, "net", "check", box, "refused.invalid:443").Want(t, 1, "no rule")
		env.Cordon(t, "net", "check", box, rule).Want(t, 0, "allowed")
		if quiet := env.Sh(t, box, "false"); quiet.Stderr != "" {
			t.Errorf("an earlier refusal was blamed: %s", quiet.Stderr)
		}
	})
	t.Run("a deny closes connections and survives a restart", func(t *testing.T) {
		held, _, _ := netStart(t, env, "hello", "exec", box, "--", "curl", "-sN", "http://"+rule+"/hold")
		env.Must(t, "net", "deny", box, rule)
		if held.Wait() == nil {
			t.Error("the download ended as if it were whole")
		}
		env.Must(t, "stop", box)
		env.Cordon(t, "net", "allow", box, rule).Want(t, 0, "deny beats allow")
		env.Sh(t, box, "! curl -fsS http://"+rule).Want(t, 0, "denied by rule "+rule)
		env.Cordon(t, "net", "rules", box).Want(t, 0, "net deny", "create, by @registries", "everything else")
		env.Cordon(t, "net", "deny", box, "--remove", rule, "never.invalid").Want(t, 3, "never.invalid")
		env.Must(t, "net", "deny", box, "--remove", rule)
		env.Sh(t, box, "curl -fsS http://"+rule).Want(t, 0, "hello")
	})
}

func TestInstallScriptsHaveNetworkOnlyUnderCloneThenCut(t *testing.T) {
	t.Parallel()
	env, registry := testenv.New(t), testenv.NewNPMRegistry(t)
	server, rule := netServer(t)
	registry.Publish(t, testenv.Files{
		"package.json": `{"name":"caller","version":"1.0.0","scripts":{"postinstall":"sh call.sh"}}`,
		"call.sh":      "getent hosts any.invalid; curl -fsS http://" + rule + " >answer; true",
	})
	env.Config(t, registry.Config())
	repo := testenv.ServeRepo(t, registry.Project(t, "caller"))

	for calls, network := range []policy.Network{policy.Offline, policy.CloneThenCut} {
		box, open := env.Create(t, repo.URL, "--network", string(network), "--allow", rule), network == policy.CloneThenCut
		if answer := env.Sh(t, box, "cat node_modules/caller/answer").Want(t, 0).Stdout; (answer == "hello\n") != open {
			t.Errorf("under %s the script got %q", network, answer)
		}
		netLogged(t, env, box, policy.PhaseScripts, "any.invalid", open)

		env.Cordon(t, "net", "allow", box, rule).Want(t, 2, "never")
		env.Must(t, "stop", box)
		env.Sh(t, box, "curl -sS http://"+rule).Want(t, 6, "--network allowlist")
		if got := len(server.Requests()); got != calls {
			t.Errorf("after %s the server has had %d requests", network, got)
		}
	}
}
