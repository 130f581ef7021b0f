package bench

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

// side is one way of doing a job. Only run is timed; before and after may be nil.
type side struct {
	name               string
	before, run, after func()
}

// row is a job that cordon and a baseline each do.
type row struct {
	job              string
	runs             int
	cordon, baseline side
	// must and goal are the baseline's time over cordon's. Zero means that there is no target.
	must, goal float64
}

// line is a row as it is printed.
type line struct{ job, cordon, baselineName, baseline, ratio, target string }

var table []line

func TestMain(m *testing.M) {
	code := m.Run()
	if len(table) > 0 {
		printTable()
	}
	os.Exit(code)
}

// compare adds the medians of both sides, and their ratio, to the table.
func compare(b *testing.B, r row) {
	b.Helper()
	times := medians(r.runs, r.cordon, r.baseline)
	ratio := float64(times[1]) / float64(times[0])
	added := line{
		job: r.job, cordon: spell(times[0]), baselineName: r.baseline.name, baseline: spell(times[1]),
		ratio: fmt.Sprintf("%.2fx", ratio),
	}
	if r.must > 0 {
		added.target = verdict(ratio >= r.must, ratio >= r.goal, fmt.Sprintf("%.2gx", r.must), fmt.Sprintf("%.2gx", r.goal))
	}
	add(b, added)
}

// alone adds the median of a job that has no baseline.
func alone(b *testing.B, job string, runs int, cordon side) {
	b.Helper()
	add(b, line{job: job, cordon: spell(medians(runs, cordon)[0])})
}

// figure adds a quantity of which less is better. A must of zero means that there is no target.
func figure(b *testing.B, job string, value, must, goal float64, unit string) {
	b.Helper()
	added := line{job: job, cordon: fmt.Sprintf("%.1f %s", value, unit)}
	if must > 0 {
		added.target = verdict(value <= must, value <= goal, fmt.Sprint(must, " ", unit), fmt.Sprint(goal, " ", unit))
	}
	add(b, added)
}

// medians runs the sides in turn, after a round that warms them up, so that noise falls on all alike.
func medians(runs int, sides ...side) []time.Duration {
	samples := make([][]time.Duration, len(sides))
	for range 1 + runs {
		for i, s := range sides {
			samples[i] = append(samples[i], s.time())
		}
	}
	result := make([]time.Duration, len(sides))
	for i := range sides {
		result[i] = percentile(samples[i][1:], 50)
	}
	return result
}

func (s side) time() time.Duration {
	if s.before != nil {
		s.before()
	}
	if s.after != nil {
		defer s.after()
	}
	start := time.Now()
	s.run()
	return time.Since(start)
}

func percentile(samples []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)*p/100]
}

func spell(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.1f ms", milliseconds(d))
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func verdict(reachedMust, reachedGoal bool, must, goal string) string {
	switch {
	case reachedGoal:
		return fmt.Sprintf("met %s and the goal of %s", must, goal)
	case reachedMust:
		return fmt.Sprintf("met %s, short of the goal of %s", must, goal)
	}
	return "MISSED " + must
}

func add(b *testing.B, added line) {
	b.ReportMetric(0, "ns/op") // The benchmark's own time is mostly set-up.
	table = append(table, added)
}

// printTable writes Markdown, ready for docs/performance.md.
func printTable() {
	fmt.Printf("\nMedians on %s/%s with %d CPUs. The ratio is the baseline's time over cordon's.\n\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	heading := []line{{"Job", "cordon", "Baseline", "Its time", "Ratio", "Target"}, {"---", "---", "---", "---", "---", "---"}}
	for _, l := range append(heading, table...) {
		cells := []string{l.job, l.cordon, l.baselineName, l.baseline, l.ratio, l.target}
		fmt.Fprintf(out, "| %s\t|\n", strings.Join(cells, "\t| "))
	}
	_ = out.Flush()
}
