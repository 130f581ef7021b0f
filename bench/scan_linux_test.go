package bench

import (
	"fmt"
	"os"
	"runtime/debug"
	"testing"

	"github.com/cordon/cordon/inspect/scan"
	"github.com/cordon/cordon/internal/testenv"
)

// scannedTree has a package with scripts, a config and a workflow for every hundred source files.
func scannedTree(count int) testenv.Files {
	const bytesEach, filesEach = 4000, 100
	files := sourceFiles(count-3*(count/filesEach), bytesEach)
	for i := range count / filesEach {
		files[fmt.Sprintf("src/part%d/package.json", i)] = fmt.Sprintf(`{"scripts":{"prepare":"node file%d.js","test":"vitest"}}`, i*filesEach)
		files[fmt.Sprintf("src/part%d/vite.config.js", i)] = "export default {}\n"
		files[fmt.Sprintf(".github/workflows/part%d.yml", i)] = "jobs: {test: {steps: [{run: npm test}]}}\n"
	}
	return files
}

// BenchmarkScan times the scan itself, and then the whole command, in a container of 200 MB.
func BenchmarkScan(b *testing.B) {
	env := testenv.New(b)
	for _, size := range []struct {
		files int
		must  float64
	}{{250, 0}, {5000, 1000}, {50_000, 10_000}} {
		repo := testenv.ServeRepo(b, scannedTree(size.files))
		itself := side{run: func() {
			if result, err := scan.Folder(repo.Dir); err != nil || result.Files < size.files {
				b.Fatal(result.Files, err)
			}
		}}
		alone(b, fmt.Sprintf("scan %d files of 4 kB: the scan itself", size.files), 5, itself)
		figure(b, fmt.Sprintf("scan %d files: memory at its peak", size.files), peakGrowth(b, itself.run), 200, 50, "MB")

		box := env.Create(b, repo.URL, "--no-deps", "--memory", "200m")
		whole := medians(5, side{run: func() { env.Cordon(b, "scan", box).Want(b, 0, "0 alarms") }})[0]
		figure(b, fmt.Sprintf("`scan BOX`, %d files, with its container", size.files), milliseconds(whole), size.must, size.must/2, "ms")
		env.Must(b, "destroy", "--force", box)
	}
}

// peakGrowth is how far this process's resident memory rises during run, in MB.
func peakGrowth(b *testing.B, run func()) float64 {
	peak := func() float64 {
		size, err := megabytes("/proc/self/status", "VmHWM")
		must(b, err)
		return size
	}
	debug.FreeOSMemory()
	const resetPeak = "5"
	if err := os.WriteFile("/proc/self/clear_refs", []byte(resetPeak), 0); err != nil {
		b.Fatal(err)
	}
	before := peak()
	run()
	return peak() - before
}
