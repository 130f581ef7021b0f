package scan

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding/unicode"
)

// A fixture is a txtar file, so that no live hook or hidden text sits in this repository. Its
// comment is a line of description, then the findings. In its files:
//
//	<<u202E>>, <<u20*400>>    a character, once or many times
//	<<tags TEXT>>             TEXT in tag characters
//	<<selectors TEXT>>        TEXT in variation selectors
//
// A file's name may be "LINK -> TARGET", "NAME as UTF-16" or "WHEEL holding NAME".
var placeholder = regexp.MustCompile(`<<(?:u([0-9A-F]+)(?:\*(\d+))?|(tags|selectors) ([^>]+))>>`)

func expand(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		match := placeholder.FindStringSubmatch(found)
		switch match[3] {
		case "tags":
			return strings.Map(func(r rune) rune { return 0xE0000 + r }, match[4])
		case "selectors":
			return strings.Map(func(r rune) rune { return 0xE0100 + r - 16 }, match[4])
		}
		char, _ := strconv.ParseInt(match[1], 16, 32)
		count, _ := strconv.Atoi(match[2])
		return strings.Repeat(string(rune(char)), max(count, 1))
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fixtures(t testing.TB) map[string]*txtar.Archive {
	paths, err := filepath.Glob("testdata/*.txtar")
	check(t, err)
	archives := map[string]*txtar.Archive{}
	for _, path := range paths {
		archives[path], err = txtar.ParseFile(path)
		check(t, err)
	}
	return archives
}

func unpack(t testing.TB, root string, archive *txtar.Archive) {
	for _, file := range archive.Files {
		name, target, isLink := strings.Cut(expand(file.Name), " -> ")
		name, isUTF16 := strings.CutSuffix(name, " as UTF-16")
		name, member, isWheel := strings.Cut(name, " holding ")
		path, content := filepath.Join(root, name), []byte(expand(string(file.Data)))
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		var err error
		switch {
		case isLink:
			check(t, os.Symlink(target, path))
			continue
		case isUTF16:
			content, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(content)
			check(t, err)
		case isWheel:
			content = zipped(t, member, content)
		}
		check(t, os.WriteFile(path, content, 0o644))
	}
}

func zipped(t testing.TB, name string, content []byte) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	member, err := archive.Create(name)
	check(t, err)
	_, err = member.Write(content)
	check(t, err)
	check(t, archive.Close())
	return packed.Bytes()
}

// listing has a line for each finding.
func listing(result Result) string {
	var lines strings.Builder
	for _, f := range result.Findings {
		line := strings.Join([]string{f.Severity.String(), f.Rule, string(f.Trigger), f.Location()}, " ")
		if f.Command != "" {
			line += " `" + f.Command + "`"
		}
		if f.LeadsTo != nil {
			line += " -> " + strings.Join(f.LeadsTo, " ")
		}
		quoted := strconv.QuoteToASCII(line)
		lines.WriteString(strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`) + "\n")
	}
	return lines.String()
}
