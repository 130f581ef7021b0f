package driver

import (
	"context"
	"maps"
	"time"

	"github.com/docker/docker/api/types/volume"

	"github.com/cordon/cordon/inspect"
	"github.com/cordon/cordon/policy"
)

// CreateVolume makes a plain local volume. If the name is taken, it returns that volume as it is.
func (d *Driver) CreateVolume(ctx context.Context, name string, kind policy.Volume, labels map[string]string) (inspect.Volume, error) {
	// An abandoned request would still make the volume, perhaps after the clean-up had looked.
	created, err := d.api.VolumeCreate(context.WithoutCancel(ctx),
		volume.CreateOptions{Name: name, Driver: "local", Labels: volumeLabels(kind, labels)})
	return volumeFacts(&created), d.explain("create a volume", err)
}

// Volume finds a volume by name. The error's code is fault.NotFound if there is none.
func (d *Driver) Volume(ctx context.Context, name string) (inspect.Volume, error) {
	found, err := d.api.VolumeInspect(ctx, name)
	return volumeFacts(&found), d.explain("inspect a volume", err)
}

// Volumes lists cordon's volumes that have all the given labels.
func (d *Driver) Volumes(ctx context.Context, labels map[string]string) ([]inspect.Volume, error) {
	if err := d.negotiate(ctx); err != nil {
		return nil, err
	}
	listed, err := d.api.VolumeList(ctx, volume.ListOptions{Filters: selecting(labels)})
	volumes := make([]inspect.Volume, len(listed.Volumes))
	for i, found := range listed.Volumes {
		volumes[i] = volumeFacts(found)
	}
	return volumes, d.explain("list volumes", err)
}

// RemoveVolume removes a volume. The error's code is fault.Conflict while a container has it.
func (d *Driver) RemoveVolume(ctx context.Context, name string) error {
	return d.removed("remove the volume "+name, d.api.VolumeRemove(ctx, name, false))
}

func volumeLabels(kind policy.Volume, extra map[string]string) map[string]string {
	labels := map[string]string{policy.LabelManaged: "1", policy.LabelVolume: string(kind)}
	maps.Copy(labels, extra)
	return labels
}

func volumeFacts(reported *volume.Volume) inspect.Volume {
	// Not every engine says when a volume was made.
	created, _ := time.Parse(time.RFC3339, reported.CreatedAt)
	return inspect.Volume{Name: reported.Name, Driver: reported.Driver, Options: reported.Options, Labels: reported.Labels, Created: created}
}
