package bench

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
	"github.com/cordon/cordon/policy"
)

// plainBox is a box as people script one with the docker CLI: the baseline.
type plainBox struct {
	fixture

	// name is the container's and the volume's, and label marks both for clean-up.
	name, label string
}

func (f fixture) newPlainBox(b *testing.B) plainBox {
	b.Helper()
	owner := testenv.NewOwner(b)
	return plainBox{fixture: f, name: owner, label: policy.LabelOwner + "=" + owner}
}

func (p plainBox) docker(b *testing.B, args ...string) {
	b.Helper()
	p.Run(b, "docker", args...).Want(b, 0)
}

// create clones into a volume, copies the tree out as hashing its manifests would need, checks
// for the image, and starts a hardened container.
func (p plainBox) create(b *testing.B) {
	b.Helper()
	container := func(verb string, options ...string) []string {
		return append([]string{
			verb, "--label", p.label, "--volume", p.name + ":" + policy.RepoDir, "--user", "1000:1000", "--entrypoint", "",
		}, options...)
	}
	tree := filepath.Join(p.Dir, "plain-tree")
	p.docker(b, "volume", "create", "--label", p.label, p.name)
	// The git server is on loopback. This is also the network that Docker sets up fastest.
	p.docker(b, container("run", "--rm", "--network", "host", p.box.Image,
		"git", "clone", "--quiet", "--depth", "1", p.repo.URL, policy.RepoDir)...)
	p.docker(b, container("create", "--name", p.name, p.box.Image, "true")...)
	p.docker(b, "cp", p.name+":"+policy.RepoDir, tree)
	p.docker(b, "image", "inspect", p.box.Image)
	p.docker(b, "rm", p.name)
	p.docker(b, container("run", "--detach", "--name", p.name, "--network", "none", "--read-only", "--tmpfs", "/tmp",
		"--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--memory", "1g", "--cpus", "1", "--pids-limit", "1024",
		p.box.Image, "sleep", "infinity")...)
	remove(b, tree)
}

// destroy finds the objects, removes them, and checks that they are gone.
func (p plainBox) destroy(b *testing.B) {
	b.Helper()
	look := func() {
		p.docker(b, "ps", "--all", "--quiet", "--filter", "label="+p.label)
		p.docker(b, "volume", "ls", "--quiet", "--filter", "label="+p.label)
	}
	look()
	p.docker(b, "rm", "--force", p.name)
	p.docker(b, "volume", "rm", p.name)
	look()
}

func remove(b *testing.B, path string) {
	b.Helper()
	if err := os.RemoveAll(path); err != nil {
		b.Fatal(err)
	}
}
