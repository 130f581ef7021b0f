package e2e

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/cordon/cordon/internal/testenv"
)

// scriptCommands are what testdata/*.txtar can use beside testscript's own commands.
var scriptCommands = map[string]func(ts *testscript.TestScript, negated bool, args []string){
	"cordon":  cordonCommand,
	"exits":   exitsCommand,
	"capture": captureCommand,
	"serve":   serveCommand,
	"commit":  commitCommand,
	"publish": publishCommand,
}

// TestScripts runs each script as a user of its own, in $WORK.
func TestScripts(t *testing.T) {
	t.Parallel()
	testenv.NeedEngine(t)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		Cmds:                scriptCommands,
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Setup: func(script *testscript.Env) error {
			t := script.T().(testing.TB)
			env := testenv.New(t)
			script.Vars = append(script.Vars, env.Environ()...)
			script.Values[scriptKey{}] = &scriptState{t: t, env: env, repos: map[string]*testenv.Repo{}}
			return nil
		},
	})
}

type scriptKey struct{}

// scriptState is what one script has set up so far.
type scriptState struct {
	t        testing.TB
	env      *testenv.Env
	repos    map[string]*testenv.Repo
	registry *testenv.NPMRegistry
}

// stateFor checks a command's arguments against its usage line, and returns the script's state.
func stateFor(ts *testscript.TestScript, negated bool, args []string, usage string) *scriptState {
	if negated || len(args) != len(strings.Fields(usage))-1 {
		ts.Fatalf("usage: %s", usage)
	}
	return ts.Value(scriptKey{}).(*scriptState)
}

// cordonCommand runs cordon, which must succeed. A failure is expected with exits, by its code.
func cordonCommand(ts *testscript.TestScript, negated bool, args []string) {
	exitsCommand(ts, negated, append([]string{"0", "cordon"}, args...))
}

// exitsCommand runs a program, which must exit with the given code.
func exitsCommand(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARG...")
	}
	code, err := testenv.ExitCode(ts.Exec(args[1], args[2:]...))
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit %d, want %s", code, args[0])
	}
}

// captureCommand sets a variable to the last command's stdout, trimmed.
func captureCommand(ts *testscript.TestScript, negated bool, args []string) {
	stateFor(ts, negated, args, "capture VARIABLE")
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

// serveCommand serves a copy of a folder as a git repository of that name, and sets a variable to its URL.
func serveCommand(ts *testscript.TestScript, negated bool, args []string) {
	state := stateFor(ts, negated, args, "serve VARIABLE DIR")
	repo := testenv.NewGitServer(state.t).Repo(state.t, args[1], testenv.ReadFiles(state.t, ts.MkAbs(args[1])))
	state.repos[args[1]] = repo
	ts.Setenv(args[0], repo.URL)
}

// commitCommand commits what a served folder holds now.
func commitCommand(ts *testscript.TestScript, negated bool, args []string) {
	state := stateFor(ts, negated, args, "commit DIR")
	repo, ok := state.repos[args[0]]
	if !ok {
		ts.Fatalf("%s is not served", args[0])
	}
	repo.Git(state.t, "rm", "-r", "--quiet", "--ignore-unmatch", ".")
	ts.Check(os.CopyFS(repo.Dir, os.DirFS(ts.MkAbs(args[0]))))
	repo.Commit(state.t, nil)
}

// publishCommand puts a folder in the script's npm registry, which it selects in config.toml.
func publishCommand(ts *testscript.TestScript, negated bool, args []string) {
	state := stateFor(ts, negated, args, "publish DIR")
	if state.registry == nil {
		state.registry = testenv.NewNPMRegistry(state.t)
		state.env.Config(state.t, state.registry.Config())
	}
	state.registry.Publish(state.t, testenv.ReadFiles(state.t, ts.MkAbs(args[0])))
}
