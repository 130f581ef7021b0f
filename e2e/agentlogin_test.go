package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/mockapi"
	"github.com/cordon/cordon/internal/testenv"
)

// TestAgentOnASubscription signs in to the real Claude Code, against a mock of its vendor.
func TestAgentOnASubscription(t *testing.T) {
	t.Parallel()
	direct := newAgentRig(t, "--with-claude")
	rig := direct
	rig.Env = direct.With(direct.api.AsVendor(t)...)
	logins := func() []string {
		return strings.Fields(testenv.Docker(t, "volume", "ls", "-q", "-f", "label=cordon.volume=login", "-f", "label=cordon.owner="+rig.Owner()))
	}

	window := rig.Terminal(t)
	window.Line(t, `cordon agent login claude; echo "gave up with $?"`)
	window.Wait(t, "Paste code")
	window.Press(t, "C-c")
	testenv.Eventually(t, "an abandoned sign-in to leave nothing", func() bool { return len(logins()) == 0 })
	window.Line(t, `clear; cordon agent login claude; echo "signed in with $?"`)
	testenv.Eventually(t, "a new sign-in", func() bool { return len(logins()) == 1 })
	window.Wait(t, "Paste code")
	window.Line(t, "made-up#made-up")
	window.Wait(t, "signed in with 0")

	t.Run("it fixes a test through cordon's tools alone", func(t *testing.T) {
		rig.api.Play(slices.Concat([]mockapi.Step{
			mockapi.Call("Read", `{"file_path":"/login/.credentials.json"}`),
			mockapi.Call("mcp__cordon__read", `{"path":"/login/.credentials.json"}`),
		}, fixSum())...)
		got := rig.unattended(t, 0, "claude", "-p", "Fix the test. @/login/.credentials.json")
		rig.wantFixed(t)
		if len(got.Commits) != 1 || got.FailedToolCalls != 3 || got.Tokens.Output != 5*mockapi.OutputTokens {
			t.Errorf("%+v", got)
		}
		wantOnlyBoxTools(t, rig.api)
	})
	t.Run("in a terminal, at the user's base URL", func(t *testing.T) {
		viaBase := rig
		viaBase.Env = rig.With("ANTHROPIC_BASE_URL=" + rig.api.URL)
		viaBase.fixInTerminal(t, "cordon agent claude "+rig.box, "ask on")
		wantOnlyBoxTools(t, rig.api)
	})
	t.Run("local tools are refused", func(t *testing.T) {
		rig.Cordon(t, "agent", "claude", rig.box, "-p", "x", "--json", "--", "--tools", "default").Want(t, 125, "GATE_REFUSED", "--tools")
	})
	t.Run("no box can be given the login", func(t *testing.T) {
		if made := rig.Cordon(t, "create", "--volume", logins()[0]); made.Code == 0 {
			t.Error(made)
		}
		rig.Cordon(t, "inspect", rig.box).Want(t, 0, "no agent's login is mounted")
	})
	t.Run("the login stays apart, and alone lasts", func(t *testing.T) {
		running := rig.startStalled(t)
		rig.wantKeyNowhere(t)
		container := testenv.Docker(t, "ps", "-q", "-f", "volume="+logins()[0])
		if mounts := testenv.Docker(t, "inspect", "-f", "{{range .Mounts}}{{.Destination}} {{end}}", container); strings.Contains(mounts, "/work") {
			t.Errorf("the login's container mounts %s", mounts)
		}
		if kept := testenv.Docker(t, "exec", container, "find", "/login", "-type", "f", "-size", "+0"); kept != "/login/.credentials.json" {
			t.Errorf("the login's volume holds:\n%s", kept)
		}
		if rig.api.Saw("The sum is mended.") {
			t.Error("an earlier run's transcript reached this one")
		}
		rig.Cordon(t, "agent", "logout").Want(t, 125, "an agent is running")
		_ = running.Process.Kill()
		testenv.Eventually(t, "the container to go with cordon", func() bool {
			return testenv.Docker(t, "ps", "-aq", "-f", "volume="+logins()[0]) == ""
		})
	})
	t.Run("only logout removes it", func(t *testing.T) {
		rig.Must(t, "destroy", "--all", "--force")
		rig.Must(t, "reclaim", "--force")
		rig.Cordon(t, "agent", "logout", "--json").Want(t, 0, `"removed":true`)
		rig.Cordon(t, "agent", "claude", "-p", "x").Want(t, 125, "cordon agent login claude")
		if left := logins(); len(left) > 0 {
			t.Errorf("%s is left", left)
		}
	})
}

func wantOnlyBoxTools(t *testing.T, api *mockapi.Server) {
	t.Helper()
	for _, request := range api.Requests() {
		if strings.Contains(request.Body, agentKey) {
			t.Error("the token reached the model")
		}
		if tools := request.Tools(); slices.ContainsFunc(tools, func(tool string) bool { return !strings.HasPrefix(tool, "mcp__cordon__") }) {
			t.Errorf("the model was offered %s", tools)
		}
	}
}
