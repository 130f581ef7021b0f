package box

import (
	"context"
	"slices"
	"time"

	"github.com/cordon/cordon/driver"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/policy"
)

// State is what a box is doing.
type State string

// The states of a box.
const (
	StateCreating   State = "creating"
	StateRunning    State = "running"
	StateStopped    State = "stopped"
	StateDestroying State = "destroying"
)

// Info describes a box.
type Info struct {
	Name    string         `json:"name"`
	ID      string         `json:"id"`
	State   State          `json:"state"`
	Source  string         `json:"source"`
	Ref     string         `json:"ref,omitempty"`
	Commit  string         `json:"commit"`
	Network policy.Network `json:"network"`
	Builder string         `json:"builder"`
	Image   string         `json:"image"`
	// Deps says how the dependencies came: built, cached, none, partial or failed.
	Deps string `json:"deps"`
	// Stale says that the box's manifests no longer match its image. CheckDeps sets it.
	Stale bool `json:"stale"`
	// Unchecked says that CheckDeps did not look, or could not, so that Stale is only its last answer.
	Unchecked bool `json:"unchecked,omitempty"`
	// Container and Volume are the engine's names for the box's container and its source volume.
	Container string    `json:"container"`
	Volume    string    `json:"volume"`
	Created   time.Time `json:"created"`
	// Expires is when the box may be reclaimed.
	Expires time.Time `json:"expires,omitzero"`
}

// List returns this user's boxes, oldest first.
func (c *Client) List(ctx context.Context) ([]Info, error) {
	d, err := c.driver()
	if err != nil {
		return nil, err
	}
	containers := ahead(func() ([]driver.Summary, error) {
		return d.Containers(ctx, map[string]string{policy.LabelOwner: c.owner(), policy.LabelRole: string(policy.RoleBox)})
	})
	homes, err := d.Volumes(ctx, map[string]string{policy.LabelOwner: c.owner(), policy.LabelVolume: string(policy.VolumeHome)})
	if err != nil {
		return nil, err
	}
	boxes := make([]Info, 0, len(homes))
	for _, home := range homes {
		record, err := store.RecordOf(home)
		if err != nil {
			c.progress.Warn(err.Error())
			continue
		}
		boxes = append(boxes, describe(record, c.home.StateOf(record), false))
	}
	listed, err := containers()
	if err != nil {
		return nil, err
	}
	running := map[string]bool{}
	for _, container := range listed {
		running[container.Labels[store.LabelID]] = container.Running
	}
	for i, found := range boxes {
		if found.State == StateStopped && running[found.ID] {
			boxes[i].State = StateRunning
		}
	}
	slices.SortFunc(boxes, func(a, b Info) int { return a.Created.Compare(b.Created) })
	return boxes, nil
}

func describe(record store.Record, state store.State, running bool) Info {
	info := Info{
		Name: string(record.Name), ID: record.ID, State: StateStopped, Source: record.Source, Ref: record.Ref,
		Commit: state.Commit, Network: record.Network, Builder: state.Image.Builder, Image: state.Image.Tag, Deps: state.Image.Status,
		Container: store.ContainerName(record.Owner, record.Name), Volume: record.Volume, Created: record.Created,
	}
	if record.TTL > 0 {
		info.Expires = record.Created.Add(time.Duration(record.TTL))
	}
	switch {
	case state.Stage != store.Ready:
		info.State = State(state.Stage)
	case running:
		info.State = StateRunning
	}
	return info
}
