package bench

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// sourceFiles makes count files of seeded, code-like text, a hundred to a folder.
func sourceFiles(count, bytesEach int) testenv.Files {
	random := rand.New(rand.NewPCG(1, 2))
	files := testenv.Files{}
	for i := range count {
		var text strings.Builder
		for text.Len() < bytesEach {
			fmt.Fprintf(&text, "export const value%d = (input) => input.length * %d;\n", random.IntN(1e6), random.IntN(1e3))
		}
		files[fmt.Sprintf("src/part%d/file%d.js", i/100, i)] = text.String()
	}
	return files
}

// fixture is a user with a box on a Node project of 257 files and 3.3 MB, whose image is cached.
type fixture struct {
	*testenv.Env

	repo *testenv.Repo
	box  boxInfo
}

type boxInfo struct{ Name, Image, Container string }

func newFixture(b *testing.B) fixture {
	b.Helper()
	env, registry := testenv.New(b), testenv.NewNPMRegistry(b)
	registry.Publish(b, testenv.Files{"package.json": `{"name":"dependency","version":"1.0.0"}`})
	env.Config(b, registry.Config())
	files := sourceFiles(255, 13_000)
	maps.Copy(files, registry.Project(b, "dependency"))
	repo := testenv.ServeRepo(b, files)
	// A forge serves packs that are already made. Loose objects would have the server's work timed.
	repo.Git(b, "repack", "-adq")
	created := testenv.JSON[struct{ Box boxInfo }](b, env.Must(b, "create", repo.URL, "--json"))
	return fixture{Env: env, repo: repo, box: created.Box}
}

// shell runs a script on the host, which must succeed and print each of the texts.
func (f fixture) shell(b *testing.B, script string, texts ...string) {
	b.Helper()
	f.Run(b, "bash", "-euo", "pipefail", "-c", script).Want(b, 0, texts...)
}
