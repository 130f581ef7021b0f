package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/text"
	"github.com/cordon/cordon/policy"
)

// ConfigFile holds the settings for every box.
func (h Home) ConfigFile() string { return filepath.Join(h.Config, "config.toml") }

// ProfilesDir holds the user's named settings.
func (h Home) ProfilesDir() string { return filepath.Join(h.Config, "profiles") }

// ProfileFile holds one profile.
func (h Home) ProfileFile(profile Name) string {
	return filepath.Join(h.ProfilesDir(), string(profile)+".toml")
}

// Settings reads config.toml, with the named profile, if any, laid over it.
func (h Home) Settings(profile string) (policy.Settings, error) {
	settings, err := readSettings(h.ConfigFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return policy.Settings{}, err
	}
	if profile == "" {
		return settings, nil
	}
	name, err := ParseName(profile)
	if err != nil {
		return policy.Settings{}, err
	}
	named, err := readSettings(h.ProfileFile(name))
	if errors.Is(err, fs.ErrNotExist) {
		err = fault.New(fault.NotFound, "there is no profile %q", profile).WithHint("`cordon profile list` shows your profiles")
	}
	return named.Over(settings), err
}

func readSettings(path string) (policy.Settings, error) {
	saved, err := os.ReadFile(path)
	if err != nil {
		return policy.Settings{}, fault.New(fault.Usage, "cannot read your settings: %w", err)
	}
	return parseSettings(path, text.Decode(saved))
}
