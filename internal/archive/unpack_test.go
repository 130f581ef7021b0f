package archive_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"testing"

	"github.com/cordon/cordon/internal/archive"
)

func zipOf(t *testing.T, names ...string) []byte {
	t.Helper()
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for _, name := range names {
		_, err := w.Create(name)
		must(t, err)
	}
	must(t, w.Close())
	return file.Bytes()
}

func gzipOf(t *testing.T, stream io.Reader) []byte {
	t.Helper()
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, err := io.Copy(w, stream)
	must(t, err)
	must(t, w.Close())
	return file.Bytes()
}

func unpack(t *testing.T, file []byte, dest string) (archive.Report, error) {
	t.Helper()
	return archive.Unpack(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), openRoot(t, dest), archive.Rules{})
}

func TestUnpackKnowsFormatsByContent(t *testing.T) {
	for format, file := range map[string][]byte{
		"tar":         tarOf("./", "./src/a", "../x").Bytes(),
		"tar.gz":      gzipOf(t, tarOf("src/a", "../x")),
		"zip":         zipOf(t, "src/", "src/a", "../x"),
		"Windows zip": zipOf(t, `src\`, `src\a`, `..\x`),
	} {
		dest := t.TempDir()
		report, err := unpack(t, file, dest)
		if got := listing(t, dest); err != nil || !slices.Equal(got, list{"src/", "src/a"}) || report.LeftOutCount != 1 {
			t.Errorf("%s: got %q and %v, leaving out %q", format, got, err, report.Notes())
		}
	}
}

func TestUnpackRefusesDamage(t *testing.T) {
	zipped, gzipped := zipOf(t, "a"), gzipOf(t, tarOf("a"))
	for name, file := range map[string][]byte{
		"empty":      nil,
		"a web page": []byte("<!doctype html><title>Sign in</title>"),
		"cut zip":    zipped[:len(zipped)-10],
		"cut gzip":   gzipped[:len(gzipped)-4],
	} {
		if _, err := unpack(t, file, t.TempDir()); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
