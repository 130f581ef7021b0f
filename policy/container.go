package policy

import "maps"

// Container is all that a caller may choose about a container. Its Role decides the rest.
type Container struct {
	Role Role
	// Name is the engine's name for it. The engine picks one when it is empty.
	Name string
	// Image is the id of the image, never a tag, which could move after it was checked.
	Image string
	// Volumes names a volume for each of the role's mounts. VolumeTools needs no entry.
	Volumes map[Volume]string
	Limits  Limits
	// Runtime names an OCI runtime such as runsc. Empty means the engine's default.
	Runtime string
	Labels  map[string]string
}

// ToolsVolume holds cordon's own programs, each in a versioned folder. All users share it.
const ToolsVolume = "cordon-tools-v1"

// VolumeName is the name of the container's volume of the given kind.
func (c Container) VolumeName(kind Volume) string {
	if kind == VolumeTools {
		return ToolsVolume
	}
	return c.Volumes[kind]
}

// RoleLabels are the container's Labels, with its role.
func (c Container) RoleLabels() map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, c.Labels)
	labels[LabelRole] = string(c.Role)
	return labels
}

// Labels that cordon puts on containers, volumes and images.
const (
	// LabelManaged is "1" on everything that cordon makes.
	LabelManaged = "cordon.managed"
	// LabelOwner identifies the user and CORDON_HOME. It is empty on what all users share.
	LabelOwner = "cordon.owner"
	// LabelBox is the name of the box that the object belongs to, if any.
	LabelBox = "cordon.box"
	// LabelRole is a container's Role.
	LabelRole = "cordon.role"
	// LabelVolume is a volume's kind.
	LabelVolume = "cordon.volume"
)
