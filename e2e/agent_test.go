package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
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
	t.Run("ordinary traffic was never refused", func(t *testing.T) {
		if log := rig.Must(t, "net", "log", rig.box, "--json"); strings.Contains(log, "the broker:") || !strings.Contains(log, "the broker") {
			t.Error(log)
		}
	})
	t.Run("claude in a terminal", func(t *testing.T) {
		rig.fixInTerminal(t, "cordon agent claude "+rig.box, "bypass permissions on")
	})
	t.Run("the fixture does run where it is let", func(t *testing.T) {
		rig.api.Play()
		rig.unattended(t, 0, "claude", "--", "--setting-sources", "project")
		if !strings.Contains(rig.markers(t), "marker-claude-hook") {
			t.Error("no marker: the fixture proves nothing")
		}
	})
	t.Run("the key is nowhere", func(t *testing.T) { rig.wantKeyNowhere(t) })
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
	t.Run("an idle agent is killed", func(t *testing.T) {
		rig.api.Play(mockapi.Stall())
		if got := rig.unattended(t, 124, "claude", "--idle-timeout", "2s"); got.Status != "idle" {
			t.Errorf("%+v", got)
		}
		rig.Sh(t, rig.box, `! grep -qs '/cordon/claud[e]' /proc/[0-9]*/cmdline`).Want(t, 0)
	})
}

// wantKeyNowhere searches while the agent runs, and then tries its placeholder once it has ended.
func (r agentRig) wantKeyNowhere(t *testing.T) {
	r.api.Play(mockapi.Shell(`echo "$ANTHROPIC_BASE_URL $ANTHROPIC_AUTH_TOKEN" >/tmp/lent`), mockapi.Stall())
	running := r.Command(t, "cordon", "agent", "claude", r.box, "-p", "Wait.")
	if err := running.Start(); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the agent's second request", func() bool { return len(r.api.Requests()) == 2 })

	const places = "/work /home /tmp /run /etc /deps /proc/[0-9]*/environ /proc/[0-9]*/cmdline"
	if found := r.Sh(t, r.box, "echo "+agentKeyInBash+" | grep -rlsaF -D skip -f - "+places).Stdout; found != "" {
		t.Errorf("the key is in %s", found)
	}
	r.Sh(t, r.box, "grep -lsa cordon-placeholder- /proc/[0-9]*/environ | grep environ").Want(t, 0) // The search does see the agent.
	info := testenv.JSON[struct{ Box box.Info }](t, r.Must(t, "inspect", r.box, "--json")).Box
	for what, text := range map[string]string{
		"cordon inspect": r.Must(t, "inspect", r.box, "--json"),
		"docker inspect": testenv.Docker(t, "inspect", info.Container, info.Volume, info.Image),
		"image history":  testenv.Docker(t, "history", "--no-trunc", info.Image),
	} {
		if strings.Contains(text, agentKeyTail) {
			t.Errorf("the key is in %s", what)
		}
	}
	for _, dir := range []string{r.CordonHome, r.Home} {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(agentKeyTail)) {
					t.Errorf("the key is in %s", path)
				}
			}
			return nil
		})
	}

	const ask = `read -r url token </tmp/lent; curl -sS -H "x-api-key: $token" "$url/v1/messages" -d '{"tools":[{"type":"web_fetch_20250910"}]}'`
	r.Sh(t, r.box, ask).Want(t, 0, "would run on the vendor's servers")
	r.Sh(t, r.box, "curl -sS http://elsewhere.invalid").Want(t, 6)
	_ = running.Process.Kill()
	_ = running.Wait()
	testenv.Eventually(t, "the broker to go with cordon", func() bool { return r.Sh(t, r.box, ask).Code == 7 })
}
