package driver

import (
	"context"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"

	"github.com/cordon/cordon/inspect"
	"github.com/cordon/cordon/policy"
)

// podmanRuntime is what Podman's Docker API reports for every container.
const podmanRuntime = "oci"

// adaptToPodman reports whether a create failed on Podman, and is now worth another try. Asking
// which engine it is only after a failure costs Docker nothing.
func (d *Driver) adaptToPodman(ctx context.Context, host *container.HostConfig, createErr error) bool {
	if !errdefs.IsInternal(createErr) {
		return false
	}
	version, err := d.api.ServerVersion(ctx)
	if err != nil || !slices.ContainsFunc(version.Components, func(c types.ComponentVersion) bool { return c.Name == "Podman Engine" }) {
		return false
	}
	// It refuses uid and gid. Its U gives a mount to the container's user.
	for dir, options := range host.Tmpfs {
		if common, _, owned := strings.Cut(options, ",uid="); owned {
			host.Tmpfs[dir] = common + ",U"
		}
	}
	// It would make the tools volume with no label.
	_, err = d.CreateVolume(ctx, policy.ToolsVolume, policy.VolumeTools, nil)
	return err == nil
}

// podmanCapabilities returns those that a container has. Podman reports only how they differ from
// its defaults, and never "ALL".
func podmanCapabilities(facts inspect.Container) []string {
	kept := slices.DeleteFunc([]string{
		"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE",
		"SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
	}, func(name string) bool { return slices.Contains(facts.DroppedCapabilities, name) })
	return append(kept, facts.AddedCapabilities...)
}

// nameTaken reports whether a container has the name that a create failed with. Podman calls that
// an internal error.
func (d *Driver) nameTaken(ctx context.Context, name string, createErr error) bool {
	if !errdefs.IsInternal(createErr) {
		return errdefs.IsConflict(createErr)
	}
	_, err := d.api.ContainerInspect(ctx, name)
	return err == nil
}
