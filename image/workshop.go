package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/keeper"
	"github.com/cordon/cordon/network"
	"github.com/cordon/cordon/policy"
)

// workshop is a container in which an image is being built, with its gateway.
type workshop struct {
	*keeper.Session
	gateway *network.Gateway
}

// access is what the user's settings grant in a phase, before any registry is known.
func (m Maker) access(phase policy.Phase) (network.Access, error) {
	allow, allowErr := network.ParseRules(m.Settings.Allow)
	deny, denyErr := network.ParseRules(m.Settings.Deny)
	mirrors, err := mirrorsOf(m.Settings)
	access := network.Access{Network: m.Settings.Network, Phase: phase, Allow: allow, Deny: deny, Mirrors: mirrors}
	return access, errors.Join(allowErr, denyErr, err)
}

// mirrorsOf returns the servers of the registries that the user configured.
func mirrorsOf(settings policy.Settings) ([]network.Endpoint, error) {
	var mirrors []network.Endpoint
	for _, name := range slices.Sorted(maps.Keys(settings.Registries)) {
		mirror, err := network.MirrorOf(settings.Registries[name])
		if err != nil {
			return nil, fault.New(fault.Usage, "cannot use the %s registry: %w", name, err).
				WithHint("%s", cmp.Or(fault.From(err).Hint, "correct it under [registries] in config.toml"))
		}
		mirrors = append(mirrors, mirror)
	}
	return mirrors, nil
}

// open starts a container, with the engine's default for each limit that it leaves out.
func (m Maker) open(ctx context.Context, launch keeper.Launch) (workshop, error) {
	engine, err := m.Driver.Engine(ctx)
	if err != nil {
		return workshop{}, err
	}
	launch.Online = true
	launch.Container.Limits = launch.Container.Limits.Fit(engine.Memory, engine.CPUs)
	launch.Container.Labels = map[string]string{policy.LabelOwner: m.Home.Owner()}
	session, err := keeper.Start(ctx, m.Driver, launch)
	return workshop{Session: session, gateway: launch.Gateway}, err
}

// asRoot runs work in a toolchain container of the given image.
func (m Maker) asRoot(ctx context.Context, imageID string, work func(context.Context, workshop) error) error {
	access, err := m.access(policy.PhaseToolchain)
	if err != nil {
		return err
	}
	shop, err := m.open(ctx, keeper.Launch{
		Container: policy.Container{Role: policy.RoleToolchain, Image: imageID},
		Gateway:   network.NewGateway(access, nil),
	})
	if err != nil {
		return err
	}
	ctx, cancel := m.deadline(ctx, policy.PhaseToolchain)
	defer cancel()
	return errors.Join(shop.explain(work(ctx, shop), time.Time{}), shop.Close())
}

// deadline gives a phase the time that the user allows.
func (m Maker) deadline(ctx context.Context, phase policy.Phase) (context.Context, context.CancelFunc) {
	limit := time.Duration(cmp.Or(m.Settings.PhaseTimeout, policy.DefaultPhaseTimeout))
	return context.WithTimeoutCause(ctx, limit,
		fault.New(fault.Limit, "the %s phase took longer than %s", phase, limit).WithHint("--phase-timeout allows more"))
}

// allow lets the container reach the servers of URLs that its clean toolchain reported.
func (w workshop) allow(urls ...string) error {
	access := w.gateway.Access()
	for _, address := range urls {
		server, err := network.EndpointOf(address)
		if err != nil {
			return fmt.Errorf("cannot use a package source of the toolchain: %w", err)
		}
		if !slices.Contains(access.Registries, server) && !slices.Contains(access.Mirrors, server) {
			access.Registries = append(slices.Clip(access.Registries), server)
		}
	}
	w.gateway.Update(access)
	return nil
}

func (w workshop) reaches(address string) bool {
	server, err := network.EndpointOf(address)
	return err == nil && w.gateway.Access().Check(server).Allowed
}

// explain adds to a failure what the gateway refused or could not reach since the work began.
func (w workshop) explain(err error, since time.Time) error {
	if err == nil || fault.From(err).Hint != "" {
		return err
	}
	refusal, hint := network.Explain(w.gateway.Refused(since), w.gateway.Access().Network, "")
	if refusal == "" {
		return err
	}
	if w.gateway.Access().Phase == policy.PhaseToolchain || hint == "" {
		hint = "check the network, or name a mirror under [registries] in config.toml"
	} else {
		hint += ", or with --network clone-then-cut"
	}
	return fault.New(fault.From(err).Code, "%s; %w", refusal, err).WithHint("%s", hint)
}

// refusedAny reports whether the policy, and not a fault of the network, stopped a request.
func (w workshop) refusedAny(since time.Time) bool {
	return slices.ContainsFunc(w.gateway.Refused(since), func(event network.Event) bool { return !event.Allowed })
}
