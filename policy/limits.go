package policy

import (
	"fmt"
	"strings"

	"github.com/docker/go-units"
)

// Limits bound what one container may use.
type Limits struct {
	Memory Size    `json:"memory" toml:"memory"`
	CPUs   float64 `json:"cpus"   toml:"cpus"`
	Pids   int64   `json:"pids"   toml:"pids"`
	// Disk bounds what the container writes to its volumes and its root.
	Disk Size `json:"disk" toml:"disk"`
}

// Size is a number of bytes, written as people do: 512m, 4GiB.
type Size int64

// Common sizes.
const (
	MiB Size = 1 << 20
	GiB Size = 1 << 30
)

// UnmarshalText reads a size in binary units.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := units.RAMInBytes(strings.TrimSpace(string(text)))
	if err != nil {
		return fmt.Errorf("%q is not a size such as 512m or 4g", text)
	}
	*s = Size(n)
	return nil
}

// MarshalText writes the exact size, in the largest unit that divides it.
func (s Size) MarshalText() ([]byte, error) {
	switch {
	case s != 0 && s%GiB == 0:
		return fmt.Appendf(nil, "%dGiB", s/GiB), nil
	case s != 0 && s%MiB == 0:
		return fmt.Appendf(nil, "%dMiB", s/MiB), nil
	}
	return fmt.Appendf(nil, "%d", int64(s)), nil
}

func (s Size) String() string { return units.BytesSize(float64(s)) }

// The smallest limits under which the guest and git still run.
const (
	minMemory = 32 * MiB
	minCPUs   = 0.01
	minPids   = 32
	minDisk   = MiB
)

// Fit fills in the limits that the user left out, for an engine of the given size.
func (l Limits) Fit(engineMemory Size, engineCPUs int) Limits {
	if l.Memory == 0 {
		l.Memory = min(4*GiB, engineMemory*3/4/MiB*MiB)
	}
	if l.CPUs == 0 {
		l.CPUs = float64(min(4, engineCPUs))
	}
	if l.Pids == 0 {
		l.Pids = 2048
	}
	if l.Disk == 0 {
		l.Disk = 20 * GiB
	}
	return l
}

func (l Limits) validate() error {
	switch {
	case l.Memory != 0 && l.Memory < minMemory:
		return fmt.Errorf("memory must be at least %s, not %s", minMemory, l.Memory)
	case l.CPUs != 0 && !(l.CPUs >= minCPUs):
		return fmt.Errorf("cpus must be at least %g, not %g", minCPUs, l.CPUs)
	case l.Pids != 0 && l.Pids < minPids:
		return fmt.Errorf("pids must be at least %d, not %d", minPids, l.Pids)
	case l.Disk != 0 && l.Disk < minDisk:
		return fmt.Errorf("disk must be at least %s, not %s", minDisk, l.Disk)
	}
	return nil
}
