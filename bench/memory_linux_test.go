package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/testenv"
)

// BenchmarkIdleMemory needs an engine on this machine, and the right to read its processes' maps.
func BenchmarkIdleMemory(b *testing.B) {
	f := newFixture(b)
	// Both let go of their start's pages after a second. What a command then needs is counted.
	time.Sleep(2 * time.Second)
	f.execSide(b).run()
	time.Sleep(3 * time.Second)
	guest := testenv.Docker(b, "inspect", "--format", "{{.State.Pid}}", f.box.Container)
	keeper := f.Run(b, "pgrep", "--full", "^cordon-keeper .*"+f.CordonHome).Want(b, 0).Stdout
	if len(strings.Fields(keeper)) != 1 {
		b.Fatalf("want one keeper, and found %q", keeper)
	}
	figure(b, "idle memory of keeper and guest together (PSS)", pss(b, guest)+pss(b, strings.TrimSpace(keeper)), 30, 15, "MB")
}

// pss is a process's proportional set size, in megabytes.
func pss(b *testing.B, pid string) float64 {
	b.Helper()
	rollup, err := os.ReadFile("/proc/" + pid + "/smaps_rollup")
	if err != nil {
		b.Skip(err)
	}
	_, rest, _ := strings.Cut(string(rollup), "\nPss:")
	var kibibytes float64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		b.Fatal(err)
	}
	return kibibytes * 1024 / 1e6
}
