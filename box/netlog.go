package box

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/cordon/cordon/image"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/keeper"
	"github.com/cordon/cordon/network"
	"github.com/cordon/cordon/policy"
)

// NetworkLog returns every different lookup and connection from the clone on, oldest first, with
// repeats added up. For cached dependencies, it has those of the install that made them.
func (b *Box) NetworkLog(ctx context.Context) ([]network.Event, error) {
	if err := b.keeper.Sync(ctx); err != nil && !errors.Is(err, keeper.ErrNotRunning) {
		return nil, err
	}
	installs, installsErr := b.installRequests()
	own, err := network.ReadLog(b.client.home.NetworkLog(b.id))
	events := slices.Concat(installs, own)
	slices.SortStableFunc(events, func(x, y network.Event) int { return x.Time.Compare(y.Time) })
	return events, errors.Join(installsErr, err)
}

// FollowNetworkLog shows the log and then each new event, until ctx ends or the box is destroyed.
func (b *Box) FollowNetworkLog(ctx context.Context, show func(network.Event) error) error {
	installs, err := b.installRequests()
	if err != nil {
		return err
	}
	for _, event := range installs {
		if err := show(event); err != nil {
			return err
		}
	}
	ctx, stop := b.whileItExists(ctx)
	defer stop()
	return network.FollowLog(ctx, b.client.home.NetworkLog(b.id), show)
}

func (b *Box) installRequests() ([]network.Event, error) {
	var events []network.Event
	dir := filepath.Join(b.client.home.RecordDir(b.id), installsDir)
	for _, install := range namesIn(dir) {
		requests, err := network.ReadLog(filepath.Join(dir, install, image.NetworkFile))
		if err != nil {
			return nil, err
		}
		events = append(events, requests...)
	}
	return events, nil
}

// Refusals says what the gateway has refused the box since the given time, and what would allow
// it. It is nil, and costs next to nothing, when there was nothing.
func (b *Box) Refusals(since time.Time) *Error {
	refused, err := network.RefusedSince(b.client.home.NetworkLog(b.id), since)
	refused = slices.DeleteFunc(refused, func(event network.Event) bool { return event.Phase != policy.PhaseRun })
	if err != nil || len(refused) == 0 {
		return nil
	}
	state, err := b.client.home.ReadState(b.name)
	if err != nil {
		state.Settings.Network = policy.Offline
	}
	message, hint := network.Explain(refused, state.Settings.Network, b.Name())
	return fault.New(fault.Failed, "%s", message).WithHint("%s", hint)
}
