package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// BenchmarkWork times a worktree's box at three sizes. `run` must beat `docker exec` on 5,000 files.
func BenchmarkWork(b *testing.B) {
	for _, size := range []struct {
		files, runs int
		must, goal  float64
	}{{250, 7, 0, 0}, {5_000, 7, 1, 2}, {50_000, 3, 0, 0}} {
		b.Run(fmt.Sprint(size.files), func(b *testing.B) {
			repo := testenv.NewRepo(b, sourceFiles(size.files, 2_000))
			repo.Git(b, "gc", "--quiet")
			env := testenv.New(b).In(repo.Dir)
			job := func(what string) string { return fmt.Sprintf("%s, %d files", what, size.files) }
			cordon := func(args ...string) func() { return func() { env.Must(b, args...) } }
			discard := cordon("destroy", "--force", "timed")

			alone(b, job("create from a folder"), size.runs, side{run: cordon("create", ".", "--name", "timed"), after: discard})
			container := testenv.JSON[struct{ Box boxInfo }](b, env.Must(b, "create", ".", "--json")).Box.Container
			compare(b, row{
				job: job("`run -- true` with nothing changed"), runs: 31, must: size.must, goal: size.goal,
				cordon: side{run: cordon("run", "--", "true")},
				baseline: side{name: "`docker exec`", run: func() {
					env.Run(b, "docker", "exec", container, "true").Want(b, 0)
				}},
			})
			edits := 0
			alone(b, job("`run -- true` after one edit"), 15, side{run: cordon("run", "--", "true"), before: func() {
				edits++
				testenv.Files{"src/part0/file0.js": strings.Repeat("edit\n", edits)}.Write(b, repo.Dir)
			}})
			editInBox := cordon("exec", "--", "sh", "-c", "for f in src/part1/file10?.js; do echo edit >>$f; done")
			alone(b, job("`pull` of ten files"), size.runs, side{before: editInBox, run: cordon("pull")})
			alone(b, job("`pull --apply` of ten files"), size.runs, side{before: editInBox, run: cordon("pull", "--apply")})
			alone(b, job("`diff` of ten files"), size.runs, side{before: editInBox, run: cordon("diff")})
			alone(b, job("`fork`"), size.runs, side{run: cordon("fork", "--name", "timed"), after: discard})
		})
	}
}
