package driver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/container"

	"github.com/cordon/cordon/gates"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/policy"
)

// ErrNotStarted marks a container that passed the gates but that the engine could not start.
var ErrNotStarted = errors.New("cannot start the container")

// Container is a container that passed the gates.
type Container struct {
	ID string
	// Stdio is attached to the container's first process. It is nil for policy.RoleTools.
	Stdio *Stdio
}

// Run is the one way to a container. It makes one for the role, or finds the lasting one of that
// name, has the gates judge it, and only then starts guest in it.
func (d *Driver) Run(ctx context.Context, want policy.Container, guest string) (*Container, error) {
	cage, known := want.Role.Cage()
	if !known {
		return nil, fmt.Errorf("%q is not a role", want.Role)
	}
	for _, granted := range cage.Mounts {
		if want.VolumeName(granted.Volume) == "" {
			return nil, fmt.Errorf("the %s role needs a %s volume", want.Role, granted.Volume)
		}
	}
	return d.runContainer(ctx, want, cage, guest)
}

func (d *Driver) runContainer(ctx context.Context, want policy.Container, cage policy.Cage, guest string) (_ *Container, err error) {
	config, host := spec(want, cage, guest)
	// A request that is abandoned halfway would still make a container, and nobody would know its id.
	create := func() (container.CreateResponse, error) {
		return d.api.ContainerCreate(context.WithoutCancel(ctx), config, host, nil, nil, want.Name)
	}
	created, err := create()
	if d.adaptToPodman(ctx, host, err) {
		created, err = create()
	}
	if cage.Lasting && d.nameTaken(ctx, want.Name, err) {
		return d.resume(ctx, want, guest)
	}
	if err != nil {
		return nil, d.explain("create the container", err)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, d.RemoveContainer(context.WithoutCancel(ctx), created.ID))
		}
	}()
	if err := d.Verify(ctx, created.ID, want); err != nil {
		return nil, err
	}
	if want.Role == policy.RoleTools {
		return &Container{ID: created.ID}, nil
	}
	return d.start(ctx, created.ID)
}

// resume starts a lasting container again.
func (d *Driver) resume(ctx context.Context, want policy.Container, guest string) (*Container, error) {
	facts, err := d.Inspect(ctx, want.Name, want)
	if err != nil {
		return nil, err
	}
	if err := gates.Refusal(gates.Judge(facts, want)); err != nil {
		return nil, err
	}
	if !slices.Equal(facts.Entrypoint, []string{guest}) {
		// Another version of cordon made it. All that it holds is in its volumes.
		if err := d.RemoveContainer(ctx, facts.ID); err != nil {
			return nil, err
		}
		return d.Run(ctx, want, guest)
	}
	if facts.Running {
		// Its keeper is gone, and a link cannot be taken up halfway.
		if err := d.StopContainer(ctx, facts.ID); err != nil {
			return nil, err
		}
	}
	return d.start(ctx, facts.ID)
}

func (d *Driver) start(ctx context.Context, id string) (*Container, error) {
	attached, err := d.api.ContainerAttach(ctx, id, container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	// Podman sets the container up on attach, so a missing guest can fail either call.
	if err == nil {
		if err = d.api.ContainerStart(ctx, id, container.StartOptions{}); err != nil {
			attached.Close()
		}
	}
	if err != nil {
		return nil, fault.New(fault.Failed, "%w: %w", ErrNotStarted, err).WithHint("`cordon doctor` checks the engine")
	}
	return &Container{ID: id, Stdio: newStdio(attached)}, nil
}

// Verify has the gates judge what the engine reports now. If that cannot be read, it refuses too.
func (d *Driver) Verify(ctx context.Context, id string, want policy.Container) error {
	facts, err := d.Inspect(ctx, id, want)
	if err != nil {
		return fault.New(fault.GateRefused, "the gates could not check the container: %w", err).
			WithHint("`cordon doctor` checks the engine")
	}
	return gates.Refusal(gates.Judge(facts, want))
}
