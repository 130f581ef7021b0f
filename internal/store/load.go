package store

import (
	"context"

	"github.com/cordon/cordon/driver"
	"github.com/cordon/cordon/internal/fault"
)

// Load reads a box's record from the engine and its state from the host.
func (h Home) Load(ctx context.Context, d *driver.Driver, name Name) (Record, State, error) {
	volume, err := d.Volume(ctx, HomeVolume(h.Owner(), name))
	if fault.Is(err, fault.NotFound) {
		err = NoSuchBox(string(name))
	}
	if err != nil {
		return Record{}, State{}, err
	}
	record, err := RecordOf(volume)
	if err != nil {
		return Record{}, State{}, err
	}
	state := h.StateOf(record)
	if state.Image.ID == "" && state.Lost {
		// The container is all that still knows the image.
		containers, err := d.Containers(ctx, record.Container("").RoleLabels())
		if err != nil {
			return Record{}, State{}, err
		}
		for _, container := range containers {
			state.Image = Image{ID: container.Image, Tag: container.Image}
		}
	}
	return record, state, nil
}

// NoSuchBox is the error for a name that no box has.
func NoSuchBox(name string) error {
	return fault.New(fault.NotFound, "there is no box %q", name).WithHint("`cordon list` shows your boxes")
}
