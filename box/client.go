// Package box is cordon's Go API: it opens an untrusted repository in a hardened, throwaway
// container, runs commands there, and destroys it. The cordon command is a thin layer over it.
//
// Each running box has a keeper, a background process that is the calling program started again
// under another name. It takes over before main runs, so a program needs no set-up for it.
package box

import (
	"cmp"
	"sync"

	"github.com/cordon/cordon/driver"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/progress"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/policy"
)

type (
	// Error is a failure with a code for programs and a hint for people. Find it with errors.As.
	Error = fault.Error
	// Progress receives word of what a long job is doing.
	Progress = progress.Reporter
)

// Options configure a Client. The zero value is silent and never asks.
type Options struct {
	// Home stands in for CORDON_HOME.
	Home     string
	Progress Progress
	// Confirm asks the user a yes-or-no question, whose text may quote a repository. Without it,
	// whatever needs consent is refused.
	Confirm func(question string) bool
}

// Client manages one user's boxes on one engine. It is safe for concurrent use.
type Client struct {
	home     store.Home
	progress Progress
	confirm  func(question string) bool
	// These are lazy because a command in a running box needs neither.
	driver func() (*driver.Driver, error)
	owner  func() string
}

// NewClient finds the user's folders. It finds the engine, as the docker CLI does, on first use.
func NewClient(options Options) (*Client, error) {
	home, err := store.Find(options.Home)
	if err != nil {
		return nil, err
	}
	return &Client{
		home:     home,
		progress: cmp.Or[Progress](options.Progress, progress.Silent{}),
		confirm:  options.Confirm,
		driver:   sync.OnceValues(driver.Open),
		owner:    sync.OnceValue(home.Owner),
	}, nil
}

// Settings reads the user's config.toml, with the named profile, if any, laid over it.
func (c *Client) Settings(profile string) (policy.Settings, error) { return c.home.Settings(profile) }

// agrees asks the user, if there is one to ask.
func (c *Client) agrees(question string) bool { return c.confirm != nil && c.confirm(question) }
