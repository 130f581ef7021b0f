package hostagent

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/text"
)

// entry is cordon's part of one file. Both methods take the file's text, which is empty if there is
// no file, and return what it should be. Empty again means no file.
type entry interface {
	addTo(content []byte) ([]byte, error)
	removeFrom(content []byte) ([]byte, error)
}

type file struct {
	path  string
	entry entry
}

// Change is what happened to one file.
type Change struct {
	Path string `json:"path"`
	// Action is created, updated, removed or unchanged.
	Action string `json:"action"`

	content []byte
}

const (
	created   = "created"
	updated   = "updated"
	removed   = "removed"
	unchanged = "unchanged"
)

// Install adds the hooks, the MCP server and the skill, or brings them up to date.
func (i Installation) Install() ([]Change, error) { return i.edit(entry.addTo) }

// Uninstall removes what Install added, and nothing else.
func (i Installation) Uninstall() ([]Change, error) { return i.edit(entry.removeFrom) }

// edit writes nothing unless every file could be read and edited.
func (i Installation) edit(edit func(entry, []byte) ([]byte, error)) ([]Change, error) {
	files, err := i.files()
	if err != nil {
		return nil, err
	}
	changes := make([]Change, len(files))
	for at, file := range files {
		if changes[at], err = file.plan(edit); err != nil {
			return nil, err
		}
	}
	for _, change := range changes {
		if err := change.apply(); err != nil {
			return nil, fault.New(fault.Failed, "%s could not be %s: %w", change.Path, change.Action, err).
				WithHint("make it writable, and run the command again")
		}
	}
	return changes, nil
}

func (f file) plan(edit func(entry, []byte) ([]byte, error)) (Change, error) {
	saved, err := os.ReadFile(f.path)
	exists := !errors.Is(err, fs.ErrNotExist)
	if err != nil && exists {
		return Change{}, fault.New(fault.Failed, "%w", err).WithHint("nothing was changed; make it readable")
	}
	before := text.Decode(saved)
	after, err := edit(f.entry, bytes.Clone(before))
	change := Change{Path: f.path, Action: updated, content: after}
	switch {
	case errors.Is(err, errNotOurs):
		return Change{}, fault.New(fault.Conflict, "%s: %w", f.path, err).WithHint("nothing was changed; move that file away")
	case err != nil:
		return Change{}, fault.New(fault.Usage, "%s: %w", f.path, err).WithHint("nothing was changed; correct that file")
	case bytes.Equal(before, after):
		change.Action = unchanged
	case !exists:
		change.Action = created
	case isBlank(after) && !isLink(f.path):
		change.Action = removed
	}
	return change, nil
}

func isBlank(content []byte) bool {
	return strings.Trim(string(content), " \t\r\n{}") == ""
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func (c Change) apply() error {
	switch c.Action {
	case unchanged:
		return nil
	case created:
		if err := store.MakeDir(filepath.Dir(c.Path)); err != nil {
			return err
		}
		return os.WriteFile(c.Path, c.content, 0o600)
	case removed:
		err := os.Remove(c.Path)
		if dir := filepath.Dir(c.Path); filepath.Base(dir) == "cordon" {
			_ = os.Remove(dir) // It stays if the user put more in it.
		}
		return err
	}
	// Settings are often links into a repository of dotfiles.
	path, err := filepath.EvalSymlinks(c.Path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if err := store.WriteFile(path, c.content); err != nil {
		return err
	}
	return os.Chmod(path, info.Mode())
}

var errNotOurs = errors.New("the file exists, and cordon did not write it")

// ownFile is a file that is all cordon's.
type ownFile string

func (f ownFile) addTo(content []byte) ([]byte, error) {
	if len(content) > 0 && !bytes.Contains(content, []byte(ownMark)) {
		return nil, errNotOurs
	}
	return []byte(f), nil
}

func (ownFile) removeFrom(content []byte) ([]byte, error) {
	if bytes.Contains(content, []byte(ownMark)) {
		return nil, nil
	}
	return content, nil
}
