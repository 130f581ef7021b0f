package e2e

import (
	"slices"
	"testing"

	"github.com/cordon/cordon/box"
	"github.com/cordon/cordon/internal/testenv"
)

func TestAgentGateRefusesALoginBesideARepository(t *testing.T) {
	t.Parallel()
	rig := newAgentRig(t, "--runtime", "runc").withKey("ANTHROPIC_API_KEY")
	faithful := faithfulForgery(rig.Env, testenv.JSON[box.Inspection](t, rig.Must(t, "inspect", rig.box, "--json")))
	rig.Must(t, "stop", rig.box)
	login := testenv.Docker(t, "volume", "create", "--label", "cordon.managed=1", "--label", "cordon.volume=login", "--label", "cordon.owner="+rig.Owner())

	for what, changes := range map[string]forgery{
		"in its own place": {"+": "-v " + login + ":/login"},
		"as the home":      {"home": "-v " + login + ":/home/cordon"},
	} {
		t.Run(what, func(t *testing.T) {
			faithful.forge(t, changes)
			rig.Cordon(t, "agent", "claude", rig.box, "-p", "x").Want(t, 125, " agent: an agent's login is mounted together with a repository")
			found := testenv.JSON[box.Inspection](t, rig.Cordon(t, "inspect", rig.box, "--json").Want(t, 6).Stdout)
			if failed := failedGates(found); !slices.Contains(failed, "agent") || found.Facts.Running || len(rig.api.Requests()) > 0 {
				t.Errorf("the gates %v failed, and running is %t", failed, found.Facts.Running)
			}
		})
	}
}
