package bench

import (
	"fmt"
	"testing"

	"github.com/cordon/cordon/box"
	"github.com/cordon/cordon/internal/testenv"
)

// project is a user in a repository of some size, which is also served.
type project struct {
	*testenv.Env

	repo *testenv.Repo
	// runs is how often a job is timed whose time grows with the files.
	files, runs int
}

// atEachSize runs a benchmark on repositories of 250, 5,000 and 50,000 files of 2 kB.
func atEachSize(b *testing.B, run func(*testing.B, project)) {
	for _, p := range []project{{files: 250, runs: 7}, {files: 5_000, runs: 7}, {files: 50_000, runs: 3}} {
		b.Run(fmt.Sprint(p.files), func(b *testing.B) {
			p.repo = testenv.ServeRepo(b, sourceFiles(p.files, 2_000))
			p.repo.Git(b, "gc", "--quiet")
			p.Env = testenv.New(b).In(p.repo.Dir)
			run(b, p)
		})
	}
}

func (p project) job(what string) string { return fmt.Sprintf("%s, %d files", what, p.files) }

func (p project) cordon(b *testing.B, args ...string) func() { return func() { p.Must(b, args...) } }

// BenchmarkInterfaces times the other ways in: a review, an agent's hook, MCP and the Go API.
func BenchmarkInterfaces(b *testing.B) {
	atEachSize(b, func(b *testing.B, p project) {
		alone(b, p.job("`review`"), p.runs, side{run: p.cordon(b, "review", p.repo.URL, "--", "true")})
		alone(b, p.job("the hook"), 51, hookSide(b, p.Env, p.repo.Dir, "npm test", "run"))

		p.Export(b)
		client, err := box.NewClient(box.Options{})
		must(b, err)
		var made *box.Box
		create := func() {
			made, err = client.Create(b.Context(), p.repo.URL, box.CreateOptions{})
			must(b, err)
		}
		destroy := func() {
			_, err := made.Destroy(b.Context(), box.DestroyOptions{Force: true})
			must(b, err)
		}
		alone(b, p.job("Go API: `Create` from a URL"), p.runs, side{run: create, after: destroy})
		alone(b, p.job("Go API: `Destroy`"), p.runs, side{before: create, run: destroy})
		create()
		alone(b, p.job("Go API: `Exec`"), 101, side{run: func() {
			if exit, err := made.Exec(b.Context(), box.Command{Args: []string{"true"}}, box.Stdio{}); err != nil || exit.Code != 0 {
				b.Fatal(exit, err)
			}
		}})
		alone(b, p.job("a shell command through MCP"), 101, mcpSide(b, p.Env, made.Name()))
	})
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
