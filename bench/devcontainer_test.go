package bench

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

const devcontainerCLI = "@devcontainers/cli@0.93.0"

// BenchmarkDevcontainer gives the peer a head start: its folder is already cloned.
func BenchmarkDevcontainer(b *testing.B) {
	f := newFixture(b)
	plain, tools := f.newPlainBox(b), b.TempDir()
	hostNPM(b, f.In(tools), "install", "--prefix", tools, devcontainerCLI)
	testenv.Files{".devcontainer.json": fmt.Sprintf(
		`{"image": %q, "updateRemoteUserUID": false, "runArgs": ["--network=none", "--name=%s", "--label=%s"]}`,
		f.box.Image, plain.name, plain.label)}.Write(b, f.Dir)
	devcontainer := func(verb string, args ...string) {
		program := filepath.Join(tools, "node_modules", ".bin", "devcontainer")
		f.Run(b, program, append([]string{verb, "--workspace-folder", f.Dir}, args...)...).Want(b, 0)
	}

	compare(b, row{
		job: createJob, runs: 7,
		cordon: f.createSide(b),
		baseline: side{
			name: "`devcontainer up` and `exec`, with no clone",
			run: func() {
				devcontainer("up")
				devcontainer("exec", "true")
			},
			after: func() { plain.docker(b, "rm", "--force", plain.name) },
		},
	})
	devcontainer("up")
	compare(b, row{
		job: execJob, runs: 15,
		cordon:   f.execSide(b),
		baseline: side{name: "`devcontainer exec`", run: func() { devcontainer("exec", "true") }},
	})
}
