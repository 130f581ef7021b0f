package bench

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

var watchedSuite = flag.String("suite", "", "a Node repository whose `npm test` the watch's benchmark runs, in place of its own")

// suiteFile does what tests do that the watch can see: it starts a program and talks to a server.
const suiteFile = `
const { test } = require("node:test"), assert = require("node:assert");
test("runs a program", () => assert.match(require("child_process").execSync("git --version").toString(), /git/));
test("serves", async () => {
  const server = require("http").createServer((_, response) => response.end("hello")).listen(0);
  for (let i = 0; i < 20; i++) {
    const response = await fetch("http://127.0.0.1:" + server.address().port, { headers: { connection: "close" } });
    assert.equal(await response.text(), "hello");
  }
  server.close();
});
`

// BenchmarkWatch times the same work in one box with the watch and without: a command that
// docker exec starts does not inherit the filter. The clock runs inside the box.
func BenchmarkWatch(b *testing.B) {
	env, source := testenv.New(b), *watchedSuite
	if source == "" {
		files := testenv.Files{"package.json": `{"scripts":{"test":"node --test"}}`}
		for i := range 20 {
			files[fmt.Sprintf("test/%d.test.js", i)] = suiteFile
		}
		source = testenv.ServeRepo(b, files).URL
	}
	box := testenv.JSON[struct{ Box boxInfo }](b, env.Must(b, "create", source, "--json")).Box

	milliseconds := func(runs int, script string) (watched, unwatched float64) {
		timed := []string{"bash", "-c", `cd /work/repo; TIMEFORMAT=%R; { time { ` + script + `; } >/dev/null 2>&1; } 2>&1`}
		starters := [][]string{{"cordon", "exec", box.Name, "--"}, {"docker", "exec", box.Container}}
		samples := make([][]float64, len(starters))
		for range 1 + runs {
			for i, starter := range starters {
				printed := env.Run(b, starter[0], slices.Concat(starter[1:], timed)...).Want(b, 0).Stdout
				seconds, err := strconv.ParseFloat(strings.TrimSpace(printed), 64)
				if err != nil {
					b.Fatal(err)
				}
				samples[i] = append(samples[i], 1000*seconds)
			}
		}
		return slices.Sorted(slices.Values(samples[0][1:]))[runs/2], slices.Sorted(slices.Values(samples[1][1:]))[runs/2]
	}
	watched, unwatched := milliseconds(7, "npm test")
	figure(b, fmt.Sprintf("the watch, on a test suite of %.1f s", unwatched/1000), 100*(watched/unwatched-1), 10, 5, "%")
	watched, unwatched = milliseconds(7, "for i in {1..1000}; do /bin/true; done")
	figure(b, "the watch, on each program that is run", watched-unwatched, 1000, 200, "µs")
}

func BenchmarkReport(b *testing.B) {
	f := newFixture(b)
	alone(b, "report", 9, side{run: func() { f.Must(b, "report", f.box.Name) }})
}
