package image

import (
	"context"

	"github.com/cordon/cordon/internal/link"
)

// FromNPM runs download in a container of the base image that can reach the npm registry, and that
// no repository has touched.
func (m Maker) FromNPM(ctx context.Context, download func(ctx context.Context, clean link.Runner, registry string) error) error {
	registry, err := m.NPMRegistry(ctx)
	if err != nil {
		return err
	}
	base, err := m.Base(ctx)
	if err != nil {
		return err
	}
	return m.asRoot(ctx, base.ID, func(ctx context.Context, shop workshop) error {
		if err := shop.allow(registry); err != nil {
			return err
		}
		return download(ctx, shop, registry)
	})
}
