package e2e

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/box"
	"github.com/cordon/cordon/internal/testenv"
	"github.com/cordon/cordon/policy"
)

// forgery is the docker CLI's flags for a container that takes the place of a box's own.
type forgery map[string]string

// forge makes the container, and never starts it.
func (f forgery) forge(t *testing.T, changes forgery) {
	flags := maps.Clone(f)
	maps.Copy(flags, changes)
	args := []string{"create"}
	for _, key := range slices.Sorted(maps.Keys(flags)) {
		if key != "image" {
			args = append(args, strings.Fields(flags[key])...)
		}
	}
	testenv.Docker(t, "rm", "--force", "--volumes", strings.TrimPrefix(f["name"], "--name "))
	testenv.Docker(t, append(args, flags["image"])...)
}

func faithfulForgery(env *testenv.Env, found box.Inspection) forgery {
	return forgery{
		"name":   "--name " + found.Box.Container,
		"labels": "-l cordon.managed=1 -l cordon.role=box -l cordon.owner=" + env.Owner(),
		"image":  found.Facts.Image, "entrypoint": "--entrypoint " + found.Facts.Entrypoint[0],
		"source": "-v " + found.Box.Volume + ":/work/repo", "home": "-v " + found.Box.Container + "-home:/home/cordon",
		"tools": "-v " + policy.ToolsVolume + ":/cordon:ro",
		"user":  "--user 1000:1000", "root": "--read-only", "caps": "--cap-drop ALL", "setuid": "--security-opt no-new-privileges",
		"network": "--network none", "cgroup": "--cgroupns private", "logs": "--log-driver none", "runtime": "--runtime " + found.Facts.Runtime,
		"memory": "--memory 256m", "cpus": "--cpus 1", "pids": "--pids-limit 256",
	}
}

func failedGates(found box.Inspection) (failed []string) {
	for _, verdict := range found.Gates {
		if !verdict.OK {
			failed = append(failed, verdict.Name)
		}
	}
	return failed
}

func TestEachGateRefusesAContainerThatBreaksIt(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	name := env.Create(t, testenv.ServeRepo(t, testenv.Files{"a": "a"}).URL, "--runtime", "runc")
	original := testenv.JSON[box.Inspection](t, env.Must(t, "inspect", name, "--json"))
	env.Must(t, "stop", name)
	faithful, dir := faithfulForgery(env, original), t.TempDir()
	testenv.Files{"docker.sock": "", "profile.json": `{"defaultAction":"SCMP_ACT_ALLOW"}`}.Write(t, dir)

	// Without this, a refusal below could be owed to the forgery and not to its one change.
	faithful.forge(t, nil)
	env.Cordon(t, "inspect", name).Want(t, 0)

	for _, c := range []struct {
		what, gate string
		changes    forgery
	}{
		{"a bind mount", "mounts", forgery{"+": "-v " + dir + ":/mnt:ro"}},
		{"a socket", "mounts", forgery{"+": "-v " + filepath.Join(dir, "docker.sock") + ":/var/run/docker.sock"}},
		{"a bind in the source's place", "mounts", forgery{"source": "-v " + dir + ":/work/repo"}},
		{"the source mounted twice", "mounts", forgery{"+": "-v " + original.Box.Volume + ":/mnt"}},
		{"no source", "mounts", forgery{"source": ""}},
		{"an anonymous volume", "mounts", forgery{"+": "-v /data"}},
		{"writable tools", "mounts", forgery{"tools": "-v " + policy.ToolsVolume + ":/cordon"}},
		{"privileged mode", "privilege", forgery{"+": "--privileged"}},
		{"an unmasked /proc", "privilege", forgery{"+": "--security-opt systempaths=unconfined"}},
		{"no AppArmor", "privilege", forgery{"+": "--security-opt apparmor=unconfined"}},
		{"an added capability", "capabilities", forgery{"+": "--cap-add NET_RAW"}},
		{"the default capabilities", "capabilities", forgery{"caps": ""}},
		{"root", "user", forgery{"user": "--user 0:0"}},
		{"root's group", "user", forgery{"+": "--group-add 0"}},
		{"a writable root", "read-only-root", forgery{"root": ""}},
		{"working setuid", "no-new-privileges", forgery{"setuid": "--security-opt no-new-privileges=false"}},
		{"no seccomp", "seccomp", forgery{"+": "--security-opt seccomp=unconfined"}},
		{"an open seccomp profile", "seccomp", forgery{"+": "--security-opt seccomp=" + filepath.Join(dir, "profile.json")}},
		{"the host's processes", "namespaces", forgery{"+": "--pid host"}},
		{"the host's IPC", "namespaces", forgery{"+": "--ipc host"}},
		{"a device", "devices", forgery{"+": "--device /dev/null:/dev/other"}},
		{"the host's network", "network", forgery{"network": "--network host"}},
		{"a published port", "ports", forgery{"+": "-p 127.0.0.1::80"}},
		{"no memory limit", "limits", forgery{"memory": ""}},
		{"no CPU limit", "limits", forgery{"cpus": ""}},
		{"no process limit", "limits", forgery{"pids": ""}},
		{"another image", "image", forgery{"image": testenv.DebianImage}},
		{"another first process", "image", forgery{"entrypoint": "--entrypoint /bin/sh"}},
		{"another runtime", "runtime", forgery{"runtime": "--runtime io.containerd.runc.v2"}},
		{"a log of the link", "logs", forgery{"logs": "--log-driver json-file"}},
	} {
		t.Run(c.what, func(t *testing.T) {
			faithful.forge(t, c.changes)
			env.Cordon(t, "exec", name, "--", "true").Want(t, 125, "refused the container", " "+c.gate+": ")
			found := testenv.JSON[box.Inspection](t, env.Cordon(t, "inspect", name, "--json").Want(t, 6, "GATE_REFUSED").Stdout)
			if failed := failedGates(found); !slices.Contains(failed, c.gate) || found.Facts.Running {
				t.Errorf("the gates %v failed, and running is %t", failed, found.Facts.Running)
			}
		})
	}

	t.Run("a volume that is a bind underneath", func(t *testing.T) {
		testenv.Docker(t, "rm", "--volumes", original.Box.Container)
		testenv.Docker(t, "volume", "rm", original.Box.Volume)
		testenv.Docker(t, "volume", "create", original.Box.Volume, "-o", "type=none", "-o", "o=bind", "-o", "device="+dir,
			"--label", "cordon.managed=1", "--label", "cordon.volume=source", "--label", "cordon.owner="+env.Owner())
		env.Cordon(t, "exec", name, "--", "true").Want(t, 125, "not plain local storage")
	})
}

func TestTheGatesRunBeforeEachUseOfARunningBox(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	name := env.Create(t, testenv.ServeRepo(t, testenv.Files{"a": "a"}).URL)
	found := testenv.JSON[box.Inspection](t, env.Must(t, "inspect", name, "--json"))
	if last := found.Gates[len(found.Gates)-1]; last.Name != "kernel" || !last.OK {
		t.Errorf("the view from inside is %+v", last)
	}
	testenv.Docker(t, "update", "--pids-limit", "-1", found.Box.Container)
	env.Cordon(t, "exec", name, "--", "touch", "ran").Want(t, 125, "processes are not limited")
	env.Cordon(t, "shell", name).Want(t, 125, "processes are not limited")
	env.Cordon(t, "cp", name+":a", t.TempDir()).Want(t, 6, "processes are not limited")

	testenv.Docker(t, "update", "--pids-limit", "2048", found.Box.Container)
	env.Sh(t, name, "test ! -e ran").Want(t, 0)
}
