package store

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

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

func readSettings(path string) (settings policy.Settings, err error) {
	saved, err := os.ReadFile(path)
	if err != nil {
		return settings, fault.New(fault.Usage, "cannot read your settings: %w", err)
	}
	err = toml.NewDecoder(bytes.NewReader(text.Decode(saved))).DisallowUnknownFields().Decode(&settings)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return settings, fault.New(fault.Usage, "%s:%d: unknown key %q", path, line, strings.Join(unknown.Errors[0].Key(), ".")).
			WithHint("correct or remove that line")
	}
	if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := malformed.Position()
		return settings, fault.New(fault.Usage, "%s:%d: %w", path, line, err).WithHint("correct that line")
	}
	if err == nil {
		err = settings.Validate()
	}
	if err != nil {
		return settings, fault.New(fault.Usage, "%s: %w", path, err).WithHint("correct that file")
	}
	return settings, nil
}
