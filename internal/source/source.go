// Package source reads what a user gives as SOURCE, and clones it when it is a git repository.
package source

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/fault"
)

// Kind is where a source's files come from.
type Kind string

// The kinds of source.
const (
	Git       Kind = "git"
	Directory Kind = "directory"
	Archive   Kind = "archive"
)

// maxLength is far above any real URL or path.
const maxLength = 8 << 10

const sourceHint = "a source is a git URL, host/owner/repo, a folder, or a .zip, .tar or .tar.gz file"

// Source is a parsed SOURCE. No way of printing it shows a credential.
type Source struct {
	Kind Kind
	// Path is the absolute path of a Directory or an Archive.
	Path string

	remote remote
	page   page
}

// Parse reads a git URL, a forge's page, host/owner/repo, or the path of a folder or an archive.
// A path that exists wins over the forms that have no scheme.
func Parse(text string) (Source, error) {
	if len(text) > maxLength {
		return Source{}, fault.New(fault.Usage, "the source is longer than %d KiB", maxLength>>10).WithHint(sourceHint)
	}
	if _, err := os.Stat(text); err == nil {
		return parseLocal(text)
	}
	text = tidy(text)
	if text == "" || !plain(text) {
		return Source{}, fault.New(fault.Usage, "the source is empty, or holds a control character").WithHint(sourceHint)
	}
	if address, err := url.Parse(text); err == nil && address.Scheme == "file" {
		return parseLocal(address.Path)
	}
	if _, err := os.Stat(text); err == nil || !looksRemote(text) {
		return parseLocal(text)
	}
	remote, page, err := parseRemote(text)
	if err != nil {
		return Source{}, fault.New(fault.Usage, "%q is not a git URL: %w", redact(text), err).WithHint(sourceHint)
	}
	return Source{Kind: Git, remote: remote, page: page}, nil
}

// tidy drops what comes along when a URL is copied from a page, a chat or a file.
func tidy(text string) string {
	text = strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	text = strings.TrimPrefix(text, "git clone ")
	for _, pair := range []string{"<>", `""`, "''", "``"} {
		if len(text) > 1 && text[0] == pair[0] && text[len(text)-1] == pair[1] {
			return text[1 : len(text)-1]
		}
	}
	return text
}

func plain(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })
}

// redact drops the parts of a would-be URL where a secret could be.
func redact(text string) string {
	if at := strings.LastIndex(text, "@"); at >= 0 {
		text = "…" + text[at:]
	}
	text, _, _ = strings.Cut(text, "?")
	return text
}

func looksRemote(text string) bool {
	first, rest, _ := strings.Cut(text, "/")
	if strings.Contains(first, ":") {
		return true
	}
	isHost := strings.Contains(first, ".") && !strings.HasPrefix(first, ".") && !strings.HasPrefix(first, "~")
	return isHost && rest != "" && (archiveSuffix(rest) == "" || strings.Contains(rest, "/archive/"))
}

func parseLocal(spelled string) (Source, error) {
	if home, err := os.UserHomeDir(); err == nil && (spelled == "~" || strings.HasPrefix(spelled, "~/")) {
		spelled = home + spelled[1:]
	}
	info, err := os.Stat(spelled)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return Source{}, fault.New(fault.Auth, "no permission to read %q", redact(spelled))
	case err != nil:
		missing := fault.New(fault.NotFound, "there is no folder or file %q", redact(spelled)).WithHint(sourceHint)
		if owner, repo, ok := strings.Cut(spelled, "/"); ok && simpleName(owner) && simpleName(repo) && archiveSuffix(repo) == "" {
			return Source{}, missing.WithHint("for a repository, name its host too, as in github.com/%s", spelled)
		}
		return Source{}, missing
	}
	absolute, err := filepath.Abs(spelled)
	switch {
	case err != nil:
		return Source{}, err
	case info.IsDir():
		return Source{Kind: Directory, Path: absolute}, nil
	case archiveSuffix(absolute) != "":
		return Source{Kind: Archive, Path: absolute}, nil
	}
	return Source{}, fault.New(fault.Usage, "%q is neither a folder nor an archive", spelled).WithHint(sourceHint)
}

// simpleName reports whether text is safe as an argument and in a shell: a user, an owner, a repository.
func simpleName(text string) bool {
	return text != "" && text[0] != '-' && text[0] != '.' &&
		strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789._-") == ""
}

func archiveSuffix(name string) string {
	for _, suffix := range []string{".zip", ".tar", ".tar.gz", ".tgz"} {
		if end := name[max(0, len(name)-len(suffix)):]; strings.EqualFold(end, suffix) {
			return end
		}
	}
	return ""
}

// String is the source without any credential. Parse reads it back, with the same ref.
func (s Source) String() string {
	if s.Kind != Git {
		return s.Path
	}
	if s.page.url != "" {
		return s.page.url
	}
	return s.remote.String()
}

// Identity is the same for every spelling of one repository, whatever its transport and ref.
func (s Source) Identity() string {
	if s.Kind == Git {
		return s.remote.identity()
	}
	if resolved, err := filepath.EvalSymlinks(s.Path); err == nil {
		return resolved
	}
	return s.Path
}

// Name is the repository's short name. It may hold any printable character.
func (s Source) Name() string {
	switch s.Kind {
	case Git:
		return path.Base(s.remote.barePath())
	case Archive:
		return strings.TrimSuffix(filepath.Base(s.Path), archiveSuffix(s.Path))
	case Directory:
	}
	return strings.TrimSuffix(filepath.Base(s.Path), ".git")
}

// Ref is the ref that a page's URL names, if any. Since both may hold slashes, a path in the
// repository may still follow it.
func (s Source) Ref() string { return s.page.ref }
