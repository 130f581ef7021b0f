package driver

import (
	"context"

	"github.com/docker/docker/api/types"

	"github.com/cordon/cordon/policy"
)

// Sizes has the engine measure its disk, which can take seconds. It maps each volume's name and
// each image's id to the space that removing it would free.
func (d *Driver) Sizes(ctx context.Context) (map[string]policy.Size, error) {
	usage, err := d.api.DiskUsage(ctx, types.DiskUsageOptions{Types: []types.DiskUsageObject{types.VolumeObject, types.ImageObject}})
	sizes := map[string]policy.Size{}
	// The engine gives -1 for what it does not know.
	for _, measured := range usage.Volumes {
		if measured.UsageData != nil {
			sizes[measured.Name] = policy.Size(max(0, measured.UsageData.Size))
		}
	}
	for _, measured := range usage.Images {
		sizes[measured.ID] = policy.Size(measured.Size - max(0, measured.SharedSize))
	}
	return sizes, d.explain("measure the disk", err)
}
