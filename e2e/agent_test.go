package e2e

import (
	"slices"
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
	// Images, deferred tools and subagents are ordinary traffic too, so the broker must pass them.
	const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
	rig.Stdin(pixel).Sh(t, rig.box, "base64 -d >/tmp/a.png").Want(t, 0)
	for _, c := range []struct {
		name, key string
		first     []mockapi.Step
		sent      []string
		calls     int
	}{
		{"claude", "ANTHROPIC_API_KEY", []mockapi.Step{
			mockapi.Call("Read", `{"file_path":"/tmp/a.png"}`), mockapi.Call("ToolSearch", `{"query":"select:WebFetch"}`),
		}, []string{`"base64"`, `"tool_reference"`}, 4},
		{"codex", "OPENAI_API_KEY", []mockapi.Step{mockapi.Call("view_image", `{"path":"/tmp/a.png"}`)}, []string{`"data:image/`}, 2},
		{"opencode", "ANTHROPIC_API_KEY", nil, nil, 2},
	} {
		t.Run(c.name+" fixes a test with "+c.key, func(t *testing.T) {
			rig.breakSum(t)
			rig.api.Play(slices.Concat(c.first, fixSum())...)
			got := keyless.withKey(c.key).unattended(t, 0, c.name)
			rig.wantFixed(t, c.sent...)
			requests := int64(len(rig.api.Requests()))
			if !got.Success || got.Text != "The sum is mended." || len(got.Commits) != 1 || got.Commits[0].Subject != "Fix the sum" || got.ToolCalls != c.calls ||
				got.Tokens != (box.Tokens{Input: requests * mockapi.InputTokens, Output: requests * mockapi.OutputTokens}) {
				t.Errorf("after %d requests: %+v", requests, got)
			}
		})
	}
	t.Run("a subagent passes", func(t *testing.T) {
		rig.api.Play(mockapi.Call("Agent", `{"description":"Look","prompt":"Look around."}`))
		if got := rig.unattended(t, 0, "claude"); got.ToolCalls != 1 || got.FailedToolCalls > 0 {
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
	// Starting an agent is what costs time, so the runs that are let at the fixture hold something else too.
	t.Run("opencode fixes a test with OPENAI_API_KEY", func(t *testing.T) {
		rig.breakSum(t)
		rig.api.Play(fixSum()...)
		got := keyless.withKey("OPENAI_API_KEY").unattended(t, 0, "opencode", "--", "--dir", "/work/repo")
		rig.Sh(t, rig.box, "sh test.sh").Want(t, 0)
		if log := rig.Must(t, "net", "log", rig.box, "--json"); strings.Contains(log, "the broker: ") ||
			got.Tokens.Output != int64(len(rig.api.Requests()))*mockapi.OutputTokens {
			t.Errorf("%+v\n%s", got, log)
		}
	})
	t.Run("the budget stops it", func(t *testing.T) {
		rig.api.Play(fixSum()...)
		if got := rig.unattended(t, 1, "claude", "--budget", "100", "--", "--setting-sources", "project"); got.Status != "over-budget" || len(rig.api.Requests()) != 1 {
			t.Errorf("%+v", got)
		}
	})
	t.Run("the fixture does run where it is let", func(t *testing.T) {
		rig.api.Play()
		keyless.withKey("OPENAI_API_KEY").unattended(t, 0, "codex", "--", "--config", `projects={"/work/repo"={trust_level="trusted"}}`)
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
	t.Run("iterations in a worktree end at the signal, with the task on stdin", func(t *testing.T) {
		rig.breakSum(t)
		rig.api.Play(append(fixSum(), mockapi.Shell("git commit -q --allow-empty -m 'Tidy up'"), mockapi.Say("Done. <promise>COMPLETE</promise>"))...)
		rig.Stdin("\uFEFFMend it.\r\n").Cordon(t, "agent", "claude", rig.box, "--worktree", "aside", "--iterations", "5", "-p", "-").
			Want(t, 0, "Done.", "Fix the sum", "Tidy up")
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
