package tree

import (
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
)

// Resolve returns the path that a file in dir means by relative. It reports false for a path
// that is absolute or leaves the repository.
func Resolve(dir, relative string) (string, bool) {
	resolved := path.Join(dir, relative)
	return resolved, !path.IsAbs(relative) && fs.ValidPath(resolved)
}

// Within reports whether name is dir or lies below it.
func Within(name, dir string) bool {
	_, within := Relative(name, dir)
	return within
}

// Relative returns name as seen from dir, and whether it is Within it.
func Relative(name, dir string) (string, bool) {
	switch dir {
	case name:
		return ".", true
	case ".":
		return name, true
	}
	return strings.CutPrefix(name, dir+"/")
}

// Ancestors yields dir, then each folder above it, ending with the root.
func Ancestors(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for current := dir; yield(current) && current != path.Dir(current); {
			current = path.Dir(current)
		}
	}
}

// Match reports whether name fits a workspace pattern: that of path.Match, in which the element
// ** also stands for any number of folders, and an element may hold one choice such as {a,b}.
func Match(pattern, name string) bool {
	elements := strings.Split(name, "/")
	// reached[i] says that the pattern so far can consume exactly i elements. Backtracking
	// instead would let a repository's pattern take exponential time.
	reached := make([]bool, len(elements)+1)
	reached[0] = true
	for part := range strings.SplitSeq(path.Clean(pattern), "/") {
		if part == "**" {
			for i := range elements {
				reached[i+1] = reached[i+1] || reached[i]
			}
			continue
		}
		for i, element := range slices.Backward(elements) {
			reached[i+1] = reached[i] && matchElement(part, element)
		}
		reached[0] = false
	}
	return reached[len(elements)]
}

func matchElement(pattern, element string) bool {
	before, rest, _ := strings.Cut(pattern, "{")
	choices, after, chooses := strings.Cut(rest, "}")
	if !chooses {
		before, choices = pattern, ""
	}
	for choice := range strings.SplitSeq(choices, ",") {
		if matched, err := path.Match(before+choice+after, element); matched && err == nil {
			return true
		}
	}
	return false
}
