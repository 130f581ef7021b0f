package bench

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// BenchmarkWork times a worktree's box. `run` must beat `docker exec` on 5,000 files.
func BenchmarkWork(b *testing.B) {
	atEachSize(b, func(b *testing.B, p project) {
		discard := p.cordon(b, "destroy", "--force", "timed")
		alone(b, p.job("create from a folder"), p.runs, side{run: p.cordon(b, "create", ".", "--name", "timed"), after: discard})

		container := testenv.JSON[struct{ Box boxInfo }](b, p.Must(b, "create", ".", "--json")).Box.Container
		unchanged := row{
			job: p.job("`run -- true` with nothing changed"), runs: 31,
			cordon:   side{run: p.cordon(b, "run", "--", "true")},
			baseline: side{name: "`docker exec`", run: func() { p.Run(b, "docker", "exec", container, "true").Want(b, 0) }},
		}
		if p.files == 5_000 {
			unchanged.must, unchanged.goal = 1, 2
		}
		compare(b, unchanged)
		edits := 0
		alone(b, p.job("`run -- true` after one edit"), 15, side{run: unchanged.cordon.run, before: func() {
			edits++
			testenv.Files{"src/part0/file0.js": strings.Repeat("edit\n", edits)}.Write(b, p.repo.Dir)
		}})
		editInBox := p.cordon(b, "exec", "--", "sh", "-c", "for f in src/part1/file10?.js; do echo edit >>$f; done")
		alone(b, p.job("`pull` of ten files"), p.runs, side{before: editInBox, run: p.cordon(b, "pull")})
		alone(b, p.job("`pull --apply` of ten files"), p.runs, side{before: editInBox, run: p.cordon(b, "pull", "--apply")})
		alone(b, p.job("`diff` of ten files"), p.runs, side{before: editInBox, run: p.cordon(b, "diff")})
		alone(b, p.job("`fork`"), p.runs, side{run: p.cordon(b, "fork", "--name", "timed"), after: discard})
	})
}
