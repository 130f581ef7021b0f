package e2e

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/cordon/cordon/box"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/testenv"
)

var restartEngine = flag.String("restart-engine", "", "a shell command that restarts the engine, which must be the tests' own")

func TestTheNextCommandRecovers(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	name := env.Create(t, testenv.ServeRepo(t, testenv.Files{"README": "hello"}).URL)
	env.Sh(t, name, "echo tree >work; echo home >~/work").Want(t, 0)
	container := testenv.JSON[box.Inspection](t, env.Must(t, "inspect", name, "--json")).Box.Container

	for _, mishap := range []struct {
		name  string
		cause func(t *testing.T)
	}{
		{"the keeper is killed", func(t *testing.T) { killKeepersOf(t, env) }},
		{"the container is killed", func(t *testing.T) { testenv.Docker(t, "kill", container) }},
		{"the container is removed", func(t *testing.T) { testenv.Docker(t, "rm", "--force", container) }},
		{"the engine restarts", func(t *testing.T) {
			if *restartEngine == "" {
				t.Skip("would stop other containers: scripts/test-restart runs it on an engine of its own")
			}
			if out, err := exec.Command("bash", "-c", *restartEngine).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
		}},
	} {
		t.Run(mishap.name, func(t *testing.T) {
			mishap.cause(t)
			env.Sh(t, name, "cat work ~/work; ls /sys/class/net").Want(t, 0, "tree\nhome\nlo\n")
		})
	}

	t.Run("cordon is upgraded", func(t *testing.T) {
		// An upgrade replaces the file from which the running keeper was started.
		older := env.Dir + "/cordon"
		env.Run(t, "cp", testenv.Binary(t), older).Want(t, 0)
		env.Must(t, "stop", name)
		env.Run(t, older, "exec", name, "--", "true").Want(t, 0)
		if err := os.Remove(older); err != nil {
			t.Fatal(err)
		}
		env.Sh(t, name, "cat work").Want(t, 0, "tree")
	})

	t.Run("the gates run again", func(t *testing.T) {
		killKeepersOf(t, env)
		testenv.Docker(t, "wait", container)
		testenv.Docker(t, "update", "--pids-limit", "-1", container)
		env.Sh(t, name, "true").Want(t, 125, "limits")
	})

	if report := env.Must(t, "report", name); !strings.Contains(report, "ended abruptly") {
		t.Errorf("the report does not say that events may be missing:\n%s", report)
	}
}

func TestAnOldHandleDoesNotReachANewBoxOfItsName(t *testing.T) {
	t.Parallel()
	env, url := testenv.New(t), testenv.ServeRepo(t, testenv.Files{"README": "hello"}).URL
	client, err := box.NewClient(box.Options{Home: env.CordonHome})
	if err != nil {
		t.Fatal(err)
	}
	old, err := client.Find(t.Context(), env.Create(t, url))
	if err != nil {
		t.Fatal(err)
	}
	env.Must(t, "destroy", old.Name())
	env.Create(t, url, "--name", old.Name())
	_, err = old.Exec(t.Context(), box.Command{Args: []string{"true"}}, box.Stdio{})
	if stopErr := old.Stop(t.Context()); !fault.Is(err, fault.NotFound) || !fault.Is(stopErr, fault.NotFound) {
		t.Errorf("exec gave %v, and stop %v", err, stopErr)
	}
}
