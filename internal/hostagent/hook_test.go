package hostagent

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/hostagent/route"
	"github.com/cordon/cordon/internal/testenv"
)

func TestAnswer(t *testing.T) {
	call := func(dir, input string) string {
		return `{"hook_event_name":"PreToolUse","cwd":"` + dir + `","tool_input":` + input + `}`
	}
	down := errors.New("the engine is down")
	for name, test := range map[string]struct {
		hook        Hook
		engine      error
		event, want string
	}{
		"keeps the other fields, and decides nothing": {event: call("/repo", `{"command":"npm test","timeout":5}`),
			want: `{"hookSpecificOutput":{"hookEventName":"PreToolUse","updatedInput":{"command":"cordon run -c 'npm test'","timeout":5}}}`},
		"codex needs a decision":   {hook: Hook{Agent: Codex}, event: call("/repo", `{"command":"ls"}`), want: `"permissionDecision":"allow"`},
		"git needs no engine":      {engine: down, event: call("/elsewhere", `{"command":"git status"}`)},
		"no engine":                {engine: down, event: call("/repo", `{"command":"ls"}`), want: `"deny","permissionDecisionReason":"cordon did not run this command: the engine is down.`},
		"no worktree":              {event: call("/elsewhere", `{"command":"ls"}`), want: `"deny"`},
		"a command of a new shape": {event: call("/repo", `{"command":["ls"]}`), want: `"deny"`},
		"git in a loop":            {event: call("/repo", `{"command":"while git pull; do ls; done"}`), want: displaced},
		"inside --only":            {hook: Hook{Only: []string{"/repo"}}, event: call("/repo", `{"command":"ls"}`), want: "run -c ls"},
		"outside --only":           {hook: Hook{Only: []string{"/rep"}}, event: call("/repo", `{"command":"ls"}`)},
		"a session starts":         {event: `{"hook_event_name":"SessionStart","cwd":"/repo"}`, want: briefing},
	} {
		test.hook.Available = func(context.Context) error { return test.engine }
		test.hook.Router = route.Router{Cordon: "cordon", Worktree: func(dir string) string { return strings.TrimPrefix(dir, "/elsewhere") }}
		var out strings.Builder
		err := test.hook.Answer(t.Context(), strings.NewReader(test.event), &out)
		if err != nil || !strings.Contains(out.String(), test.want) || test.want == "" && out.Len() > 0 {
			t.Errorf("%s: %v, %s", name, err, &out)
		}
	}
}

func TestTheHookBlocksWhenCordonIsMissing(t *testing.T) {
	command := Installation{Agent: Claude, Cordon: t.TempDir() + "/it's gone"}.hookCommand()
	if code, err := testenv.ExitCode(exec.Command("sh", "-c", command).Run()); code != 2 {
		t.Errorf("%s exited with %d, %v", command, code, err)
	}
}
