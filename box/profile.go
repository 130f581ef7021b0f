package box

import (
	"errors"
	"io/fs"
	"os"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/store"
)

// Profile is a file of the user's named settings.
type Profile = store.Profile

// Profiles lists the user's profiles, and checks each.
func (c *Client) Profiles() ([]Profile, error) { return c.home.Profiles() }

// InitProfile writes a new profile with every key commented out, and returns its path. With no
// name it writes config.toml.
func (c *Client) InitProfile(name string) (string, error) { return c.home.InitSettings(name) }

// ProfilePath is the file of a profile that exists. With no name it is where config.toml belongs.
func (c *Client) ProfilePath(name string) (string, error) {
	path, err := c.home.SettingsFile(name)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(path); name != "" && errors.Is(err, fs.ErrNotExist) {
		return "", fault.New(fault.NotFound, "there is no profile %q", name).WithHint("`cordon profile init %s` makes it", name)
	}
	return path, nil
}
