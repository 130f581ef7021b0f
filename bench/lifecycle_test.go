package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon/cordon/policy"
)

const (
	execJob   = "`exec -- true`"
	createJob = "create with a cached image, up to the first command's answer"
)

func (f fixture) execSide(b *testing.B) side {
	return side{run: func() { f.Must(b, "exec", f.box.Name, "--", "true") }}
}

func (f fixture) createSide(b *testing.B) side {
	return side{
		run:   func() { f.Must(b, "exec", f.Create(b, f.repo.URL, "--name", "timed"), "--", "true") },
		after: func() { f.Must(b, "destroy", "--force", "timed") },
	}
}

func BenchmarkExec(b *testing.B) {
	f := newFixture(b)
	plain := f.newPlainBox(b)
	plain.create(b)
	compare(b, row{
		job: execJob, runs: 101, must: 5, goal: 8,
		cordon:   f.execSide(b),
		baseline: side{name: "`docker exec`", run: func() { plain.docker(b, "exec", plain.name, "true") }},
	})
}

func BenchmarkCreate(b *testing.B) {
	f := newFixture(b)
	plain := f.newPlainBox(b)
	compare(b, row{
		job: createJob, runs: 31, must: 3, goal: 4,
		cordon: f.createSide(b),
		baseline: side{
			name: "the plain sequence",
			run: func() {
				plain.create(b)
				plain.docker(b, "exec", plain.name, "true")
			},
			after: func() { plain.destroy(b) },
		},
	})
}

func BenchmarkDestroy(b *testing.B) {
	f := newFixture(b)
	plain, create := f.newPlainBox(b), f.createSide(b)
	compare(b, row{
		job: "`destroy --force`", runs: 31, must: 2, goal: 3,
		cordon:   side{before: create.run, run: create.after},
		baseline: side{name: "the plain sequence", before: func() { plain.create(b) }, run: func() { plain.destroy(b) }},
	})
}

func BenchmarkList(b *testing.B) {
	const boxes = 100
	f := newFixture(b)
	for i := range boxes - 1 {
		f.Create(b, f.repo.URL, "--name", fmt.Sprint("box-", i))
	}
	lists := func(program string, args ...string) func() {
		return func() {
			if listed := f.Run(b, program, args...).Want(b, 0); strings.Count(listed.Stdout, "\n") < boxes {
				b.Fatalf("want %d boxes from %s", boxes, listed)
			}
		}
	}
	compare(b, row{
		job: fmt.Sprintf("`list` with %d boxes", boxes), runs: 31, must: 1, goal: 2,
		cordon:   side{run: lists("cordon", "list")},
		baseline: side{name: "`docker ps`", run: lists("docker", "ps", "--filter", "label="+policy.LabelManaged)},
	})
}
