package footprint

import (
	"slices"
	"testing"
)

func TestOnlyPagesThatTheFileStillHasAreLetGo(t *testing.T) {
	mapping := func(heading, anonymous, swap string) string {
		return heading + "\nRss: 64 kB\nAnonymous: " + anonymous + " kB\nSwap: " + swap + " kB\nVmFlags: rd mr\n"
	}
	smaps := mapping("1000-2000 r-xp 00000000 fe:00 7   /opt/my tools/cordon", "0", "0") +
		mapping("2000-3000 r--p 00001000 fe:00 7   /opt/my tools/cordon", "4", "0") +
		mapping("3000-4000 r--p 00002000 fe:00 7   /opt/my tools/cordon", "0", "4") +
		mapping("4000-5000 rw-p 00003000 fe:00 7   /opt/my tools/cordon", "0", "0") +
		mapping("5000-6000 r--p 00000000 fe:00 8   /lib/libc.so.6", "0", "0") +
		mapping("6000-7000 r--p 00000000 00:00 0 ", "0", "0")
	if got := unchanged(smaps, "/opt/my tools/cordon"); !slices.Equal(got, []span{{0x1000, 0x2000}}) {
		t.Errorf("got %x", got)
	}
	if got := unchanged(smaps, ""); got != nil {
		t.Errorf("with no file, got %x", got)
	}
}
