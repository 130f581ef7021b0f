package scan

import (
	"cmp"
	"os"
	"testing"
)

// BenchmarkFolder scans the folder that SCAN_FOLDER names, or else this project's own tree.
func BenchmarkFolder(b *testing.B) {
	root := cmp.Or(os.Getenv("SCAN_FOLDER"), "../..")
	b.ReportAllocs()
	for b.Loop() {
		_, err := Folder(root)
		check(b, err)
	}
}
