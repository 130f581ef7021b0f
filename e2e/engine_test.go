package e2e

import (
	"os"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// Engines differ most in how they commit, name and find images. This goes through each such step.
func TestTheEngineBuildsAndReusesADependencyImage(t *testing.T) {
	t.Parallel()
	env, registry := testenv.New(t), testenv.NewNPMRegistry(t)
	env.Config(t, registry.Config())
	registry.Publish(t, testenv.Files{
		"package.json": `{"name":"built","version":"1.0.0","scripts":{"postinstall":"echo 'console.log(6*7)' >index.js"}}`,
	})
	repo := testenv.ServeRepo(t, registry.Project(t, "built"))

	for _, status := range []string{"built", "cached"} {
		env.Cordon(t, "create", repo.URL, "--name", status, "--json").Want(t, 0, `"status":"`+status+`"`)
		env.Sh(t, status, `node -e 'require("built")'`).Want(t, 0, "42")
	}
	env.Must(t, "destroy", "--all")
	env.Must(t, "reclaim", "--images", "--dry-run")
}

// gVisor's kernel is itself inside the limits, so a box that reaches one can end as a whole.
func TestLimitsHoldUnderGVisor(t *testing.T) {
	t.Parallel()
	if os.Getenv("CORDON_RUNTIME") != "runsc" {
		t.Skip("needs gVisor: make test-engines ENGINES=gvisor")
	}
	env := testenv.New(t)
	name := env.Create(t, testenv.ServeRepo(t, testenv.Files{"a": "intact"}).URL, "--memory", "256m", "--pids", "128", "--disk", "48m")
	env.Sh(t, name, "dmesg").Want(t, 0, "gVisor")

	for limit, script := range map[string]string{
		"memory":    "head -c 1G /dev/zero | tail >/dev/null",
		"processes": `perl -e 'for (1..400) { (fork // die) or exec qw(sleep 20) }'`,
		"disk":      "for i in $(seq 300); do head -c 2M /dev/zero; sleep 0.02; done >big",
	} {
		if result := env.Sh(t, name, script); result.Code == 0 {
			t.Errorf("the limit on %s did not hold: %s", limit, result)
		} else {
			t.Logf("at the limit on %s: %s", limit, result)
		}
		env.Must(t, "stop", name)
		env.Sh(t, name, "rm -f big; cat a").Want(t, 0, "intact")
	}
}
