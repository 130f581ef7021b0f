// Package driver is cordon's only contact with the container engine. Docker's types stay inside it.
package driver

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"

	"github.com/cordon/cordon/inspect"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/policy"
)

// Driver talks to one engine. It is safe for concurrent use.
type Driver struct {
	api      *client.Client
	endpoint string
}

// Open finds the engine as the docker CLI does. It does not connect yet.
func Open() (*Driver, error) {
	found, err := findEndpoint()
	if err != nil {
		return nil, err
	}
	api, err := found.client()
	if err != nil {
		return nil, fault.New(fault.Usage, "cannot use the engine at %s: %w", found.host, err).
			WithHint("check DOCKER_HOST, DOCKER_CERT_PATH and `docker context ls`")
	}
	return &Driver{api: api, endpoint: found.host}, nil
}

// Close drops idle connections.
func (d *Driver) Close() error { return d.api.Close() }

// Endpoint is the engine's address.
func (d *Driver) Endpoint() string { return d.endpoint }

// Engine asks the engine what it is and what it can enforce.
func (d *Driver) Engine(ctx context.Context) (inspect.Engine, error) {
	info, err := d.api.Info(ctx)
	if err != nil {
		return inspect.Engine{}, d.explain("ask the engine about itself", err)
	}
	has := func(option string) bool {
		return slices.ContainsFunc(info.SecurityOptions, func(o string) bool {
			return strings.HasPrefix(o, "name="+option) && !strings.Contains(o, "unconfined")
		})
	}
	return inspect.Engine{
		Endpoint:    d.endpoint,
		Version:     info.ServerVersion,
		APIVersion:  d.api.ClientVersion(),
		OS:          info.OSType,
		Arch:        strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(info.Architecture),
		Storage:     info.Driver,
		Rootless:    has("rootless"),
		Runtimes:    slices.Sorted(maps.Keys(info.Runtimes)),
		Memory:      policy.Size(info.MemTotal),
		CPUs:        info.NCPU,
		Seccomp:     has("seccomp"),
		MemoryLimit: info.MemoryLimit,
		CPULimit:    info.CPUCfsQuota,
		PidsLimit:   info.PidsLimit,
	}, nil
}

// negotiate must come before a listing, which reads the client's API version before it has been
// agreed, and so would race with a call that is agreeing it.
func (d *Driver) negotiate(ctx context.Context) error {
	const labelFilters = "1.22"
	return d.explain("reach the engine", d.api.NewVersionError(ctx, labelFilters, "listing by label"))
}

// explain turns an error of the client into one of cordon's. It passes nil through.
func (d *Driver) explain(action string, err error) error {
	switch {
	case err == nil:
		return nil
	case client.IsErrConnectionFailed(err):
		return d.unreachable(err)
	case errdefs.IsNotFound(err):
		return fault.New(fault.NotFound, "cannot %s: %w", action, err)
	case errdefs.IsConflict(err):
		return fault.New(fault.Conflict, "cannot %s: %w", action, err)
	}
	return fmt.Errorf("cannot %s: %w", action, err)
}

// removed is explain for a removal, where it is a success that the object is already gone.
func (d *Driver) removed(action string, err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}
	return d.explain(action, err)
}

// stamp sets every label that cordon selects by, because an image passes its own labels on.
func stamp(labels map[string]string) map[string]string {
	stamped := map[string]string{policy.LabelOwner: "", policy.LabelBox: "", policy.LabelRole: ""}
	maps.Copy(stamped, labels)
	stamped[policy.LabelManaged] = "1"
	return stamped
}

// selecting matches cordon's objects that have all the given labels.
func selecting(labels map[string]string) filters.Args {
	args := filters.NewArgs(filters.Arg("label", policy.LabelManaged+"=1"))
	for name, value := range labels {
		args.Add("label", name+"="+value)
	}
	return args
}
