package archive

import (
	"os"
	"slices"
	"strings"
	"unicode"
)

// IsDotGit reports whether some file system takes name for ".git". HFS+ ignores format characters;
// NTFS ignores trailing dots, spaces and stream names, and has short names.
func IsDotGit(name string) bool {
	name = strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, name)
	if end := strings.IndexAny(name, `:\`); end >= 0 {
		name = name[:end]
	}
	name = strings.TrimRight(name, ". ")
	return strings.EqualFold(name, ".git") || strings.EqualFold(name, "git~1")
}

// repositoryParts are the names by which git knows a repository, whatever its folder is called.
var repositoryParts = [...]string{"HEAD", "commondir", "objects", "refs"}

func isRepository(has func(part string) bool) bool {
	return has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

// isRepositoryWith reports whether dir would be a git repository once it also held added. Asking
// the disk makes the answer hold in any order of entries, and over several copies.
func isRepositoryWith(dir *os.Root, added string) bool {
	return isRepository(func(part string) bool {
		if strings.EqualFold(part, added) {
			return true
		}
		_, err := dir.Lstat(part)
		return err == nil
	})
}

// guardName judges the last element of a path that is about to appear in dir.
func guardName(dir *os.Root, name string) error {
	isPart := slices.ContainsFunc(repositoryParts[:], func(part string) bool { return strings.EqualFold(part, name) })
	if IsDotGit(name) || isPart && isRepositoryWith(dir, name) {
		return errGitData
	}
	// Tools such as find print names raw. Real names do hold tabs and line ends, as in "Icon\r".
	if strings.ContainsFunc(name, func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\n\r", r) }) {
		return errControlChars
	}
	return nil
}

// guardLink accepts a target that climbs at most depth folders and then only descends. A ".."
// after a name is refused, since that name may itself be a link to a higher folder.
func guardLink(target string, depth int) error {
	if strings.HasPrefix(target, "/") {
		return errLinkLeaves
	}
	for element := range strings.SplitSeq(target, "/") {
		switch {
		case element == "", element == ".":
		case element == "..":
			if depth--; depth < 0 {
				return errLinkLeaves
			}
		case IsDotGit(element):
			return errLinkLeaves
		default:
			depth = 0
		}
	}
	return nil
}
