package scan

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/inspect/scan/internal/conduct"
	"github.com/cordon/cordon/inspect/scan/internal/hidden"
	"github.com/cordon/cordon/inspect/scan/internal/tree"
)

// program is what a command or a file does when it runs.
type program struct {
	conduct.Conduct
	// conceals says how it hides its meaning, if it does.
	conceals string
	// opaque says why it could not be judged, if so.
	opaque string
}

func inspectText(text []byte, does conduct.Conduct) program {
	found := program{Conduct: does}
	found.Scripts = slices.Compact(slices.Sorted(slices.Values(found.Scripts)))
	for _, mark := range hidden.Find(text, true) {
		if mark.Weight >= hidden.Odd {
			found.conceals = mark.Message
		}
	}
	return found
}

func inspectFile(reader *reader, file tree.File) program {
	if kindOf(file.Path) == media {
		return program{conceals: "it is run, but named as media"}
	}
	content, err := reader.read(file, true)
	content = decoded(content)
	var found program
	switch {
	case !hidden.IsText(content) && kindOf(file.Path) < code:
		found.opaque = "is a binary"
	case isShellScript(file.Path, content):
		found = inspectText(content, conduct.OfShell(string(content)))
	default:
		found = inspectText(content, conduct.OfProgram(content))
	}
	if err != nil {
		found.opaque = "could not be read whole"
	}
	return found
}

func isShellScript(name string, content []byte) bool {
	if firstLine, _, _ := bytes.Cut(content, []byte("\n")); bytes.HasPrefix(firstLine, []byte("#!")) {
		return bytes.Contains(firstLine, []byte("sh"))
	}
	base := strings.ToLower(path.Base(name))
	return base != "gemfile" && base != "rakefile" &&
		slices.Contains([]string{"", ".sh", ".bash", ".zsh", ".envrc", ".ps1", ".bat", ".cmd"}, path.Ext(base))
}

// locate finds the file that a word names. Tools start in the folder of their file or in one above
// it, such as the parent of .vscode, and a variable in front stands for one of those.
func locate(files *tree.Tree, from, word string) (tree.File, bool) {
	word = strings.ReplaceAll(word, `\`, "/")
	if start, rest, ok := strings.Cut(word, "/"); ok && strings.ContainsAny(start, "$%\x00") {
		word = rest
	}
	if word == "" || path.IsAbs(word) {
		return tree.File{}, false
	}
	for folder := path.Dir(from); ; folder = path.Dir(folder) {
		for _, ending := range []string{"", ".js", ".cjs", ".mjs", ".ts", "/index.js"} {
			if file, ok := files.Follow(path.Join(folder, word+ending)); ok {
				return file, true
			}
		}
		if folder == "." {
			return tree.File{}, false
		}
	}
}
