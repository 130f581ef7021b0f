package box

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/source"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/network"
	"github.com/cordon/cordon/policy"
)

// AllHistory is the Depth that clones every commit.
const AllHistory = -1

// CreateOptions are the choices for a new box. The zero value gives an offline box on the default
// branch.
type CreateOptions struct {
	// Name defaults to the repository's, with a number if that is taken.
	Name string
	// Settings are laid over the user's config.toml and the named Profile.
	Settings policy.Settings
	Profile  string

	// Ref is a branch, a tag, a commit or a pull request.
	Ref string
	// Depth is how many commits to clone: one by default, or AllHistory.
	Depth           int
	Submodules, LFS bool
	// TrustURLs are the submodule and LFS URLs that may use the user's credentials and private network.
	TrustURLs []string
	// AllRefs takes every branch and tag, not only the one that is checked out.
	AllRefs bool
	// Anonymous clones as a stranger would: over HTTP(S), with no credential of the user's, and from
	// a public address unless PrivateHost is set too.
	Anonymous, PrivateHost bool
	// Copy names files that go in too, such as ignored ones. A relative path starts at the source
	// if that is a folder, and otherwise at the current one.
	Copy []string
	// everything takes a folder's ignored files, git config and hooks too. It is for a volume that is
	// only read, where nothing from the folder will run.
	everything bool

	// Subdirs are the folders whose projects are installed, in place of those that cordon finds.
	Subdirs []string
	// Cold installs the dependencies afresh, whatever is cached.
	Cold bool

	// KeepVolume makes the source volume outlive the box. Volume names such a volume to open.
	KeepVolume bool
	Volume     string
}

// Intent is a request for a box, checked and completed with the user's settings.
type Intent struct {
	// Name is the first choice, if the options gave none.
	Name     string          `json:"name"`
	Source   string          `json:"source"`
	Ref      string          `json:"ref,omitempty"`
	Settings policy.Settings `json:"settings"`

	from    source.Source
	options CreateOptions
	// fillsItself has the box start at once, on the image that it will probably need, and clone.
	fillsItself bool
}

// Intend checks a request as Create does, and says what it comes to. It changes nothing, and
// contacts neither the engine nor the source.
func (c *Client) Intend(spelled string, options CreateOptions) (Intent, error) {
	from, err := options.parse(spelled)
	if err != nil {
		return Intent{}, err
	}
	name := store.NameFrom(from.Name())
	if options.Name != "" {
		if name, err = store.ParseName(options.Name); err != nil {
			return Intent{}, err
		}
	}
	configured, err := c.Settings(options.Profile)
	if err != nil {
		return Intent{}, err
	}
	settings := options.Settings.Over(configured)
	settings.Network = cmp.Or(settings.Network, policy.Offline)
	settings.PhaseTimeout = cmp.Or(settings.PhaseTimeout, policy.DefaultPhaseTimeout)
	if err := settings.Validate(); err != nil {
		return Intent{}, fault.New(fault.Usage, "%w", err).WithHint("`cordon create --help` describes the flags")
	}
	if _, err := network.ParseRules(slices.Concat(settings.Allow, settings.Deny)); err != nil {
		return Intent{}, err
	}
	return Intent{Name: string(name), Source: from.String(), Ref: options.Ref, Settings: settings, from: from, options: options}, nil
}

// parse reads the source. With a kept volume there is none to read.
func (o CreateOptions) parse(spelled string) (source.Source, error) {
	if o.Volume != "" {
		if o.Ref != "" || len(o.Copy) > 0 || strings.ContainsAny(o.Volume, "/ \x00") {
			return source.Source{}, fault.New(fault.Usage, "--volume takes the name of a kept volume, and neither --ref nor --copy").
				WithHint("the volume is opened as it is")
		}
		return source.Source{}, nil
	}
	if spelled == "" {
		return source.Source{}, fault.New(fault.Usage, "no source was given").WithHint("give a git URL, a folder or an archive, or --volume")
	}
	from, err := source.Parse(spelled)
	if err == nil && o.Anonymous && from.Kind != source.Git {
		err = fault.New(fault.Usage, "%s is not the URL of a git repository", from).WithHint("give an http or https URL")
	}
	return from, err
}
