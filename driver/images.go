package driver

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/cordon/cordon/policy"
)

// Image is an image in the engine's store.
type Image struct {
	ID      string
	Tags    []string
	Labels  map[string]string
	Created time.Time
	Size    policy.Size
	// Env and Arch are not set in listings.
	Env  []string
	Arch string
}

// Image finds an image by tag or id. The error's code is fault.NotFound if there is none.
func (d *Driver) Image(ctx context.Context, reference string) (Image, error) {
	found, err := d.api.ImageInspect(ctx, reference)
	if err != nil {
		return Image{}, d.explain("find the image "+reference, err)
	}
	// An image need not say when it was made.
	created, _ := time.Parse(time.RFC3339Nano, found.Created)
	described := Image{ID: found.ID, Tags: found.RepoTags, Created: created, Size: policy.Size(found.Size), Arch: found.Architecture}
	if found.Config != nil {
		described.Labels, described.Env = found.Config.Labels, found.Config.Env
	}
	return described, nil
}

// Images lists cordon's images that have all the given labels.
func (d *Driver) Images(ctx context.Context, labels map[string]string) ([]Image, error) {
	listed, err := d.api.ImageList(ctx, image.ListOptions{Filters: selecting(labels)})
	images := make([]Image, len(listed))
	for i, found := range listed {
		images[i] = Image{
			ID: found.ID, Tags: found.RepoTags, Labels: found.Labels,
			Created: time.Unix(found.Created, 0), Size: policy.Size(found.Size),
		}
	}
	return images, d.explain("list images", err)
}

// ImageConfig describes an image to commit. Labels and Env are laid over the container's own.
type ImageConfig struct {
	// Tag may be empty.
	Tag    string
	Labels map[string]string
	Env    []string
	// Base is the id of the image that the container ran on.
	Base string
}

// Commit saves a running container's root file system as an image. Volumes and scratch folders
// are left out.
func (d *Driver) Commit(ctx context.Context, id string, config ImageConfig) (Image, error) {
	labels := stamp(config.Labels)
	labels[ocispec.AnnotationBaseImageDigest] = config.Base
	committed, err := d.api.ContainerCommit(ctx, id, container.CommitOptions{
		Reference: config.Tag,
		Pause:     true,
		Config:    &container.Config{Labels: labels, Env: config.Env},
	})
	if err != nil {
		return Image{}, d.explain("save the image", err)
	}
	return d.Image(ctx, committed.ID)
}

// LoadImage reads an archive in the format of `docker save`.
func (d *Driver) LoadImage(ctx context.Context, archive io.Reader) error {
	loaded, err := d.api.ImageLoad(ctx, archive, client.ImageLoadWithQuiet(true))
	if err != nil {
		return d.explain("load the image", err)
	}
	// The engine reports a failure inside a successful response.
	for messages := json.NewDecoder(loaded.Body); err == nil && messages.More(); {
		var message struct{ Error string }
		if err = messages.Decode(&message); message.Error != "" {
			err = errors.New(message.Error)
		}
	}
	return d.explain("load the image", errors.Join(err, loaded.Body.Close()))
}

// TagImage gives an image another tag, taking it from any image that has it.
func (d *Driver) TagImage(ctx context.Context, reference, tag string) error {
	return d.explain("tag the image", d.api.ImageTag(ctx, reference, tag))
}

// RemoveImage removes a tag, and the image with its last tag. The error's code is fault.Conflict
// while a container or another image needs it.
func (d *Driver) RemoveImage(ctx context.Context, reference string) error {
	_, err := d.api.ImageRemove(ctx, reference, image.RemoveOptions{PruneChildren: true})
	return d.removed("remove the image "+reference, err)
}
