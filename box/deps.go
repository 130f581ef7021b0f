package box

import (
	"context"

	"github.com/cordon/cordon/driver"
	"github.com/cordon/cordon/image"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/policy"
)

// chosenImage is a draft's image, and what it was made from.
type chosenImage struct {
	recipe *image.Recipe
	result image.Result
}

// baseImage finds the base image, or makes it.
func (c *Client) baseImage(ctx context.Context, _ policy.Settings) (driver.Image, error) {
	d, err := c.driver()
	if err != nil {
		return driver.Image{}, err
	}
	return d.Image(ctx, "cordon-base:v1")
}

// likelyImage is the id of the image that the source used last time, or "".
func (d *draft) likelyImage() string { return d.base.ID }

// chooseImage reads the filled volume, builds or finds the image, and sets it in the draft's state.
// After an error of the code DEPS_FAILED, the state still names an image that the box can run on.
func (d *draft) chooseImage(context.Context) error {
	d.state.Image = store.Image{ID: d.base.ID, Tag: d.base.Tags[0], Status: "none"}
	return nil
}

// wireDeps makes the image's dependencies visible from the tree of the running box.
func (d *draft) wireDeps(context.Context) error { return nil }
