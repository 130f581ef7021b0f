package e2e

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/box"
	"github.com/cordon/cordon/internal/mockapi"
	"github.com/cordon/cordon/internal/testenv"
)

// TestAgentOnAKey drives the real programs with a scripted API. The subtests share one box.
func TestAgentOnAKey(t *testing.T) {
	t.Parallel()
	keyless := newAgentRig(t)
	rig := keyless.withKey("ANTHROPIC_API_KEY")

	t.Run("no credential", func(t *testing.T) {
		keyless.Cordon(t, "agent", "claude", rig.box, "-p", "x").Want(t, 125, "ANTHROPIC_API_KEY", "cordon agent login claude")
		rig.Cordon(t, "agent", "codex", rig.box, "-p", "x").Want(t, 125, "OPENAI_API_KEY")
		keyless.Cordon(t, "open", "--with-claude", "--rm", "https://never-asked.invalid/a/b").Want(t, 125, "ANTHROPIC_API_KEY")
	})
	for _, c := range []struct{ name, key string }{
		{"claude", "ANTHROPIC_API_KEY"}, {"codex", "OPENAI_API_KEY"}, {"opencode", "ANTHROPIC_API_KEY"}, {"opencode", "OPENAI_API_KEY"},
	} {
		t.Run(c.name+" fixes a test with "+c.key, func(t *testing.T) {
			rig.breakSum(t)
			rig.api.Play(fixSum()...)
			got := keyless.withKey(c.key).unattended(t, 0, c.name)
			rig.wantFixed(t)
			requests := int64(len(rig.api.Requests()))
			if !got.Success || got.Text != "The sum is mended." || len(got.Commits) != 1 || got.Commits[0].Subject != "Fix the sum" || got.ToolCalls != 2 ||
				got.Tokens != (box.Tokens{Input: requests * mockapi.InputTokens, Output: requests * mockapi.OutputTokens}) {
				t.Errorf("after %d requests: %+v", requests, got)
			}
		})
	}
	t.Run("images, deferred tools and subagents pass", func(t *testing.T) {
		const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
		rig.Stdin(pixel).Sh(t, rig.box, "base64 -d >/tmp/a.png").Want(t, 0)
		rig.api.Play(mockapi.Call("Read", `{"file_path":"/tmp/a.png"}`), mockapi.Call("ToolSearch", `{"query":"select:WebFetch"}`),
			mockapi.Call("Agent", `{"description":"Look","prompt":"Look around."}`))
		if got := rig.unattended(t, 0, "claude"); got.FailedToolCalls > 0 || !rig.api.Saw(`"base64"`) || !rig.api.Saw(`"tool_reference"`) {
			t.Errorf("%+v", got)
		}
		rig.api.Play(mockapi.Call("view_image", `{"path":"/tmp/a.png"}`))
		if got := keyless.withKey("OPENAI_API_KEY").unattended(t, 0, "codex"); !rig.api.Saw(`"data:image/`) {
			t.Errorf("%+v", got)
		}
	})
	t.Run("nothing of theirs is refused or alarming", func(t *testing.T) {
		if log := rig.Must(t, "net", "log", rig.box, "--json"); strings.Contains(log, `"allowed":false`) || !strings.Contains(log, "the broker") {
			t.Error(log)
		}
		if report := rig.Must(t, "report", rig.box); strings.Contains(report, "read the decoy") {
			t.Errorf("an agent set off an alarm:\n%s", report)
		}
	})
	t.Run("open --with-claude in a terminal", func(t *testing.T) {
		rig.fixInTerminal(t, "cordon open --with-claude "+rig.url, "bypass permissions on")
	})
	t.Run("the fixture does run where it is let", func(t *testing.T) {
		rig.api.Play()
		rig.unattended(t, 0, "claude", "--", "--setting-sources", "project")
		keyless.withKey("OPENAI_API_KEY").unattended(t, 0, "codex", "--", "--config", `projects={"/work/repo"={trust_level="trusted"}}`)
		rig.unattended(t, 0, "opencode", "--", "--dir", "/work/repo")
		for _, marker := range []string{"claude-hook", "codex-mcp", "opencode-plugin"} {
			if markers := rig.markers(t); !strings.Contains(markers, marker) {
				t.Errorf("no %s, so the fixture proves nothing:\n%s", marker, markers)
			}
		}
	})
	t.Run("the key is nowhere", func(t *testing.T) {
		running := rig.startStalled(t)
		rig.wantKeyNowhere(t)

		// Code in the box can find the placeholder, and gets only checked inference for it.
		rig.Sh(t, rig.box, `cat /proc/[0-9]*/environ | tr '\0' '\n' | grep ^ANTHROPIC_ >/tmp/lent`).Want(t, 0)
		const ask = `. /tmp/lent; curl -sS -H "x-api-key: $ANTHROPIC_AUTH_TOKEN" "$ANTHROPIC_BASE_URL/v1/messages" -d '{"tools":[{"type":"web_fetch_20250910"}]}'`
		rig.Sh(t, rig.box, ask).Want(t, 0, "would run on the vendor's servers")
		rig.Sh(t, rig.box, "curl -sS http://elsewhere.invalid").Want(t, 6)
		_ = running.Process.Kill()
		testenv.Eventually(t, "the broker to go with cordon", func() bool { return rig.Sh(t, rig.box, ask).Code == 7 })
	})
	t.Run("iterations end at the signal", func(t *testing.T) {
		commit := mockapi.Shell("git commit -q --allow-empty -m step")
		rig.api.Play(commit, mockapi.Say("More to do."), commit, mockapi.Say("<promise>COMPLETE</promise>"))
		if got := rig.unattended(t, 0, "claude", "--iterations", "5"); got.Iterations != 2 || len(got.Commits) != 2 {
			t.Errorf("%+v", got)
		}
	})
	t.Run("the budget stops it", func(t *testing.T) {
		rig.api.Play(fixSum()...)
		if got := rig.unattended(t, 1, "claude", "--budget", "100"); got.Status != "over-budget" || len(rig.api.Requests()) != 1 {
			t.Errorf("%+v", got)
		}
	})
	t.Run("in a worktree, with the task on stdin", func(t *testing.T) {
		rig.breakSum(t)
		rig.api.Play(fixSum()...)
		rig.Stdin("\uFEFFMend it.\r\n").Cordon(t, "agent", "claude", rig.box, "--worktree", "aside", "-p", "-").Want(t, 0, "mended", "Fix the sum")
		rig.Sh(t, rig.box, "sh test.sh").Want(t, 1)
		rig.Must(t, "exec", rig.box, "--worktree", "aside", "--", "sh", "test.sh")
		if markers := rig.markers(t); markers != "" || !rig.api.Saw(`"Mend it.`) {
			t.Errorf("the task was lost, or these ran: %s", markers)
		}
	})
	t.Run("an idle agent is killed", func(t *testing.T) {
		rig.api.Play(mockapi.Stall())
		if got := rig.unattended(t, 124, "claude", "--idle-timeout", "2s"); got.Status != "idle" {
			t.Errorf("%+v", got)
		}
		rig.Sh(t, rig.box, `! grep -qs '/cordon/claud[e]' /proc/[0-9]*/cmdline`).Want(t, 0)
	})
}
