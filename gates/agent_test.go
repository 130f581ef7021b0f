package gates

import (
	"testing"

	"github.com/cordon/cordon/inspect"
	"github.com/cordon/cordon/policy"
)

func TestALoginNeverMeetsARepository(t *testing.T) {
	at := func(target string, kind policy.Volume) inspect.Mount {
		return inspect.Mount{Type: inspect.MountVolume, Target: target, Volume: &inspect.Volume{Labels: map[string]string{policy.LabelVolume: string(kind)}}}
	}
	login, source := at(policy.LoginDir, policy.VolumeLogin), at(policy.RepoDir, policy.VolumeSource)
	for name, c := range map[string]struct {
		mounts []inspect.Mount
		ok     bool
	}{
		"a box":                   {[]inspect.Mount{source, at(policy.HomeDir, policy.VolumeHome)}, true},
		"an agent's container":    {[]inspect.Mount{login, {Type: inspect.MountTmpfs, Target: policy.HomeDir}}, true},
		"both":                    {[]inspect.Mount{login, source}, false},
		"the login as a home":     {[]inspect.Mount{source, at(policy.HomeDir, policy.VolumeLogin)}, false},
		"a source elsewhere":      {[]inspect.Mount{login, at("/mnt", policy.VolumeSource)}, false},
		"an unlabelled login":     {[]inspect.Mount{source, at(policy.LoginDir, "")}, false},
		"a volume of no kind yet": {[]inspect.Mount{login, {Type: inspect.MountVolume, Target: "/mnt"}}, false},
	} {
		if verdict := JudgeAgent(inspect.Container{Mounts: c.mounts}); verdict.OK != c.ok {
			t.Errorf("%s: %+v", name, verdict)
		}
	}
}
