// Package testenv gives tests the real thing in a private place: the built cordon, an engine, a
// home of their own, a terminal, and git and npm servers on loopback.
//
// Methods take the running test, so subtests can share what their parent set up.
package testenv

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/testenv/githttp"
)

// inherited are the only variables of the developer's that a test sees.
var inherited = []string{
	"DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "DOCKER_API_VERSION",
	"CORDON_BUILDER", "CORDON_RUNTIME", "SSL_CERT_FILE", "SSL_CERT_DIR",
}

// Env is one user of cordon, with nothing in their home.
type Env struct {
	// Home is HOME, and CordonHome is CORDON_HOME.
	Home, CordonHome string
	// Dir is where commands run. It starts empty.
	Dir string

	vars  []string
	stdin []byte
}

// New returns a user who has an engine. All that they make on it is removed when the test ends.
func New(t testing.TB) *Env {
	t.Helper()
	NeedEngine(t)
	engine, _ := engineVars()
	env := newEnv(t).With(engine...)
	t.Cleanup(func() {
		if result := env.In("/").Cordon(t, "destroy", "--all", "--force"); result.Code != 0 {
			t.Logf("cleaning up: %s", result)
		}
		removeOwned(t, env.Owner())
	})
	return env
}

// WithoutEngine returns a user whose engine is not running.
func WithoutEngine(t testing.TB) *Env {
	t.Helper()
	if testing.Short() {
		t.Skip("builds cordon, which -short leaves out")
	}
	return newEnv(t).With("DOCKER_HOST=unix://" + filepath.Join(ShortTempDir(t), "none.sock"))
}

func newEnv(t testing.TB) *Env {
	t.Helper()
	top := ShortTempDir(t)
	env := &Env{Home: filepath.Join(top, "home"), CordonHome: filepath.Join(top, "c"), Dir: filepath.Join(top, "work")}
	temp := filepath.Join(top, "tmp")
	for _, dir := range []string{env.Home, env.CordonHome, env.Dir, temp} {
		check(t, os.Mkdir(dir, 0o700))
	}
	env.vars = append([]string{
		"PATH=" + filepath.Dir(Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + env.Home, "CORDON_HOME=" + env.CordonHome, "TMPDIR=" + temp,
		"CORDON_BUILDER=builtin", "LANG=C.UTF-8",
	}, githttp.GitVars...)
	for _, name := range inherited {
		if value := os.Getenv(name); value != "" {
			env.vars = append(env.vars, name+"="+value)
		}
	}
	return env
}

// Owner is the policy.LabelOwner of all that this user makes.
func (e *Env) Owner() string { return store.At(e.CordonHome).Owner() }

// Environ returns the variables that commands get. A later entry beats an earlier one.
func (e *Env) Environ() []string { return slices.Clone(e.vars) }

// Export gives this process the user's variables, for a test of the Go API. Such a test cannot
// run in parallel.
func (e *Env) Export(t testing.TB) {
	for _, pair := range e.vars {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

// With returns the same user with more NAME=VALUE variables.
func (e *Env) With(vars ...string) *Env {
	changed := *e
	changed.vars = slices.Concat(e.vars, vars)
	return &changed
}

// In returns the same user in another directory.
func (e *Env) In(dir string) *Env {
	changed := *e
	changed.Dir = dir
	return &changed
}

// Stdin returns the same user, whose commands each read input.
func (e *Env) Stdin(input string) *Env {
	changed := *e
	changed.stdin = []byte(input)
	return &changed
}

// Config writes the user's config.toml.
func (e *Env) Config(t testing.TB, toml string) {
	t.Helper()
	Files{"config.toml": toml}.Write(t, e.CordonHome)
}

// Create makes a box, which must succeed, and returns its name.
func (e *Env) Create(t testing.TB, source string, flags ...string) string {
	t.Helper()
	return strings.TrimSpace(e.Must(t, append([]string{"create", source}, flags...)...))
}

// Sh runs a shell script in a box.
func (e *Env) Sh(t testing.TB, box, script string) Result {
	t.Helper()
	return e.Cordon(t, "exec", box, "--", "sh", "-c", script)
}

// ShortTempDir is t.TempDir with a path short enough to hold unix sockets.
func ShortTempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "ct") //nolint:usetesting // t.TempDir's paths hold the test's name.
	check(t, err)
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Logf("cleaning up: %v", err)
		}
	})
	return dir
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
