package box

import (
	"context"
	"slices"

	"github.com/cordon/cordon/image"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/source"
)

// Open returns the newest box that was made from the same source and ref, and with the same name
// if the options give one. It refreshes that box's dependencies, or tries again to install those
// that failed, and returns the box even if that fails. If there is none, it is Create.
func (c *Client) Open(ctx context.Context, spelled string, options CreateOptions) (*Box, error) {
	if options.Volume != "" {
		return c.Create(ctx, spelled, options)
	}
	intent, err := c.Intend(spelled, options)
	if err != nil {
		return nil, err
	}
	boxes, err := c.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, listed := range slices.Backward(boxes) {
		if !intent.describes(listed) {
			continue
		}
		// A box keeps its settings. The user must not believe that it is in a tighter cage than it is.
		if asked := options.Settings.Network; asked != "" && asked != listed.Network {
			return nil, fault.New(fault.Conflict, "the box %s was made from that source with the %s policy", listed.Name, listed.Network).
				WithHint("give another --name for a new box, or destroy that one")
		}
		c.progress.Note("going back to the box " + listed.Name + ", which keeps the settings that it was made with")
		if listed.Deps == string(image.Partial) {
			c.progress.Warn("not all of its dependencies were installed; `cordon create` tries again in a new box, and says why")
		}
		b := c.Box(listed)
		return b, b.refreshDeps(ctx, listed.Deps == string(image.Failed) && !intent.Settings.NoDeps)
	}
	return c.Create(ctx, spelled, options)
}

func (i Intent) describes(listed Info) bool {
	made, err := source.Parse(listed.Source)
	return err == nil && made.Identity() == i.from.Identity() && made.Ref() == i.from.Ref() && listed.Ref == i.Ref &&
		(i.options.Name == "" || i.Name == listed.Name) &&
		(listed.State == StateRunning || listed.State == StateStopped)
}
