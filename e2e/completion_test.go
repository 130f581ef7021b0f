package e2e

import (
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

func TestTabCompletesBoxNamesInEachShell(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	env.Create(t, testenv.ServeRepo(t, testenv.Files{"README": ""}).URL, "--name", "zebra-crossing")
	testenv.Files{"yak-shaving/README": ""}.Write(t, env.Dir)

	for shell, start := range map[string][]string{
		"bash": {"source <(cordon completion bash)"},
		"zsh":  {"zsh -f", "autoload compinit; compinit -u -D; source <(cordon completion zsh)"},
		"fish": {"fish --no-config --private --init-command 'cordon completion fish | source'"},
	} {
		t.Run(shell, func(t *testing.T) {
			testenv.NeedProgram(t, shell)
			term := env.Terminal(t)
			for _, line := range append(start, "printf 'set %s\\n' up") {
				term.Line(t, line)
			}
			term.Wait(t, "set up")
			for typed, completed := range map[string]string{
				"cordon insp\tzeb\t--js\t": "cordon inspect zebra-crossing --json",
				"cordon create yak\t":      "cordon create yak-shaving/",
			} {
				term.Type(t, typed)
				term.Wait(t, completed)
				term.Press(t, "C-u")
			}
		})
	}
}
