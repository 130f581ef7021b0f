package bench

import (
	"fmt"
	"os"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// hostNPM runs the host's npm against its default registry, trusting what the host trusts.
func hostNPM(b *testing.B, env *testenv.Env, args ...string) {
	b.Helper()
	testenv.NeedProgram(b, "npm")
	env.With("NODE_EXTRA_CA_CERTS="+os.Getenv("NODE_EXTRA_CA_CERTS")).
		Run(b, "npm", append(args, "--no-audit", "--no-fund", "--no-update-notifier")...).Want(b, 0)
}

// webProject is a usual web service with its tools: about 250 packages from the real registry.
type webProject struct {
	env  *testenv.Env
	repo *testenv.Repo
}

func newWebProject(b *testing.B) webProject {
	b.Helper()
	repo := testenv.ServeRepo(b, testenv.Files{"package.json": `{"name":"service","version":"1.0.0"}`})
	project := webProject{env: testenv.New(b), repo: repo}
	project.depend(b, "express@5.1.0", "mocha@11.7.1", "eslint@9.30.0", "typescript@5.8.3", "supertest@7.1.1")
	return project
}

// depend commits a manifest and a lockfile with the packages in them.
func (p webProject) depend(b *testing.B, packages ...string) {
	b.Helper()
	hostNPM(b, p.env.In(p.repo.Dir), append([]string{"install", "--package-lock-only", "--save-exact"}, packages...)...)
	p.repo.Commit(b, nil)
}

func (p webProject) createSide(b *testing.B, url *string, before func()) side {
	return side{
		before: before,
		run:    func() { p.env.Cordon(b, "create", *url, "--name", "timed", "--json").Want(b, 0, `"built"`) },
		after:  func() { p.env.Must(b, "destroy", "--force", "timed") },
	}
}

// coldSide serves the project at a new URL each time. Repositories share no download or image.
func (p webProject) coldSide(b *testing.B) side {
	var url string
	cold := p.createSide(b, &url, func() { url = testenv.NewGitServer(b).Link(b, "service", p.repo.Dir) })
	cold.name = "cordon's cold build"
	return cold
}

func BenchmarkColdDependencies(b *testing.B) {
	project := newWebProject(b)
	var dir, cache string
	compare(b, row{
		job: "create with a cold dependency image, toolchain cached", runs: 7, must: 1 / 1.4, goal: 1 / 1.1,
		cordon: project.coldSide(b),
		baseline: side{
			name: "`npm ci` on the host, empty cache",
			before: func() {
				dir, cache = b.TempDir(), b.TempDir()
				project.repo.Git(b, "clone", "--quiet", ".", dir)
			},
			run: func() { hostNPM(b, project.env.In(dir), "ci", "--cache", cache) },
		},
	})
}

func BenchmarkChangedDependency(b *testing.B) {
	project := newWebProject(b)
	patch := 0
	compare(b, row{
		job: "create after one dependency changed", runs: 7, must: 2, goal: 4,
		cordon: project.createSide(b, &project.repo.URL, func() {
			patch++
			project.depend(b, fmt.Sprint("dayjs@1.11.", patch))
		}),
		baseline: project.coldSide(b),
	})
}
