package box

import (
	"context"
	"os"
	"time"
)

// whileItExists returns a context that ends once the box has been destroyed.
func (b *Box) whileItExists(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		poll(ctx, b.gone)
	}()
	return ctx, cancel
}

// gone also holds when the name has passed to a new box.
func (b *Box) gone() bool {
	if state, err := b.client.home.ReadState(b.name); err == nil {
		return state.ID != b.id
	}
	_, err := os.Stat(b.client.home.BoxDir(b.name))
	return err != nil
}

// poll waits until done reports true, or ctx ends.
func poll(ctx context.Context, done func() bool) {
	for ticks := time.Tick(250 * time.Millisecond); !done(); {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
