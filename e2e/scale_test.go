package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/cordon/cordon/internal/testenv"
)

func sized(short, full int) int {
	if *fullSize {
		return full
	}
	return short
}

// runMany runs count commands, jobs at a time. Each must succeed and print exactly what is wanted.
func runMany(t *testing.T, env *testenv.Env, count, jobs int, command func(i int) (args []string, want string)) {
	t.Helper()
	var running errgroup.Group
	running.SetLimit(jobs)
	for i := range count {
		args, want := command(i)
		cmd := env.Command(t, "cordon", args...)
		running.Go(func() error {
			var stderr strings.Builder
			cmd.Stderr = &stderr
			if got, err := cmd.Output(); err != nil || string(got) != want {
				return fmt.Errorf("%q printed %d bytes, %.100q: %w: %s", args, len(got), got, err, stderr.String())
			}
			return nil
		})
	}
	if err := running.Wait(); err != nil {
		t.Fatal(err)
	}
}

// ownOutput is a command whose output cannot be taken for another's. It prints once count such
// commands are running in its box.
func ownOutput(name string, i, count int) ([]string, string) {
	const lines = 5000
	script := fmt.Sprintf(`mkdir -p /tmp/here; : >/tmp/here/%d
		until set -- /tmp/here/*; [ $# = %d ]; do sleep 0.5; done; yes %[1]d | head -%[3]d`, i, count, lines)
	return []string{"exec", name, "--", "sh", "-c", script}, strings.Repeat(fmt.Sprintln(i), lines)
}

func TestScale(t *testing.T) {
	t.Parallel()
	env, url := testenv.New(t), testenv.ServeRepo(t, testenv.Files{"README": "hello"}).URL

	t.Run("boxes", func(t *testing.T) {
		count := sized(3, 100)
		name := func(i int) string { return fmt.Sprint("box", i) }
		runMany(t, env, count, 4, func(i int) ([]string, string) { return []string{"create", url, "--name", name(i)}, name(i) + "\n" })
		runMany(t, env, count, count, func(i int) ([]string, string) { return ownOutput(name(i), i, 1) })
		if running := strings.Count(env.Must(t, "list"), "running"); running != count {
			t.Errorf("%d of %d boxes are running", running, count)
		}
		env.Must(t, "destroy", "--all", "--force")
		wantOnlyBoxes(t, env)
	})

	t.Run("execs", func(t *testing.T) {
		count, name := sized(20, 200), env.Create(t, url)
		runMany(t, env, count, count, func(i int) ([]string, string) { return ownOutput(name, i, count) })
		env.Must(t, "destroy", name)
	})

	t.Run("cycles", func(t *testing.T) {
		for range sized(3, 1000) {
			env.Must(t, "destroy", env.Create(t, url))
		}
		wantOnlyBoxes(t, env)
		// Reports outlive their boxes on purpose.
		env.Must(t, "reclaim", "--reports")
		if left, err := os.ReadDir(filepath.Join(env.CordonHome, "state", "records")); err != nil || len(left) > 0 {
			t.Errorf("records are left: %v, %v", left, err)
		}
	})
}
