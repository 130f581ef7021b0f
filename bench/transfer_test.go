package bench

import (
	"fmt"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/cordon/cordon/policy"
)

func BenchmarkStream(b *testing.B) {
	const size = 1_000_000_000
	f := newFixture(b)
	plain := f.newPlainBox(b)
	plain.create(b)
	for _, way := range []struct{ job, script string }{
		{"1 GB out through exec", "%[1]s head -c %[2]d /dev/zero | wc -c"},
		{"1 GB in through exec", "head -c %[2]d /dev/zero | %[1]s wc -c"},
	} {
		through := func(exec string) func() {
			return func() { f.shell(b, fmt.Sprintf(way.script, exec, size), strconv.Itoa(size)) }
		}
		compare(b, row{
			job: way.job, runs: 5, must: 0.8, goal: 1,
			cordon:   side{run: through("cordon exec " + f.box.Name + " --")},
			baseline: side{name: "`docker exec`", run: through("docker exec -i " + plain.name)},
		})
	}
}

func BenchmarkCopy(b *testing.B) {
	const files = 20_000
	f := newFixture(b)
	plain := f.newPlainBox(b)
	plain.create(b)
	original, back := b.TempDir(), filepath.Join(f.Dir, "back")
	sourceFiles(files, 500).Write(b, original)

	// Each copy in gets a new folder, and each copy out takes the first of them.
	copyIn := func(program, box string) side {
		copies := 0
		return side{name: "`docker cp`", run: func() {
			f.Run(b, program, "cp", original, fmt.Sprintf("%s:%s/copy%d", box, policy.RepoDir, copies)).Want(b, 0)
			copies++
		}}
	}
	copyOut := func(program, box string) side {
		return side{
			name: "`docker cp`",
			run:  func() { f.Run(b, program, "cp", box+":"+policy.RepoDir+"/copy0", back).Want(b, 0) },
			after: func() {
				f.shell(b, "find back -type f | wc -l", strconv.Itoa(files))
				remove(b, back)
			},
		}
	}
	compare(b, row{
		job: "`cp` of 20,000 small files, in", runs: 5, must: 1, goal: 2,
		cordon: copyIn("cordon", f.box.Name), baseline: copyIn("docker", plain.name),
	})
	compare(b, row{
		job: "`cp` of 20,000 small files, out", runs: 5, must: 1, goal: 2,
		cordon: copyOut("cordon", f.box.Name), baseline: copyOut("docker", plain.name),
	})
}
