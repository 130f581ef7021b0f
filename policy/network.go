package policy

import (
	"fmt"
	"strings"
)

// Network is a box's network policy.
type Network string

// The network policies.
const (
	Offline      Network = "offline"
	CloneThenCut Network = "clone-then-cut"
	Allowlist    Network = "allowlist"
)

// UnmarshalText accepts the name of a policy, in any letter case. No name means the default.
func (n *Network) UnmarshalText(text []byte) error {
	switch parsed := Network(strings.ToLower(strings.TrimSpace(string(text)))); parsed {
	case "", Offline, CloneThenCut, Allowlist:
		*n = parsed
		return nil
	}
	return fmt.Errorf("%q is not a network policy: use offline, clone-then-cut or allowlist", text)
}

// Phase is a stage in the life of a box. Each policy grants each phase its own reach.
type Phase string

// The phases, in order.
const (
	PhaseClone     Phase = "clone"
	PhaseToolchain Phase = "toolchain"
	PhaseFetch     Phase = "fetch"
	PhaseScripts   Phase = "scripts"
	PhaseRun       Phase = "run"
)
