package bench

import (
	"fmt"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// BenchmarkHook times what an agent waits for before each command: a whole run of cordon hook.
func BenchmarkHook(b *testing.B) {
	env, repo := testenv.New(b), testenv.NewRepo(b, testenv.Files{"README.md": "A project.\n"})
	for _, call := range []struct{ job, command, reply string }{
		{"hook: a command for the host", "git status", ""},
		{"hook: a compound command for the box, with the engine check", "npm ci && npm test | tail -n 5 && git status", "run -c"},
	} {
		asking := env.Stdin(fmt.Sprintf(`{"hook_event_name":"PreToolUse","cwd":%q,"tool_input":{"command":%q}}`, repo.Dir, call.command))
		alone(b, call.job, 51, side{run: func() { asking.Cordon(b, "hook").Want(b, 0, call.reply) }})
	}
}
