package bench

import (
	"fmt"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// hookSide is what an agent waits for before each command: a whole run of cordon hook.
func hookSide(b *testing.B, env *testenv.Env, dir, command, reply string) side {
	asking := env.Stdin(fmt.Sprintf(`{"hook_event_name":"PreToolUse","cwd":%q,"tool_input":{"command":%q}}`, dir, command))
	return side{run: func() { asking.Cordon(b, "hook").Want(b, 0, reply) }}
}

func BenchmarkHook(b *testing.B) {
	env, repo := testenv.New(b), testenv.NewRepo(b, testenv.Files{"README.md": "A project.\n"})
	alone(b, "hook: a command for the host", 51, hookSide(b, env, repo.Dir, "git status", ""))
	alone(b, "hook: a compound command for the box, with the engine check", 51,
		hookSide(b, env, repo.Dir, "npm ci && npm test | tail -n 5 && git status", "run -c"))
}
