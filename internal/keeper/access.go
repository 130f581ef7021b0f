package keeper

import (
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/network"
	"github.com/cordon/cordon/policy"
)

// RunAccess is what a running box may reach. With a state or rules that cannot be read, that is nothing.
func RunAccess(record store.Record, state store.State) network.Access {
	allow, allowErr := network.ParseRules(state.Settings.Allow)
	deny, denyErr := network.ParseRules(state.Settings.Deny)
	if state.Lost || allowErr != nil || denyErr != nil {
		return network.Access{Network: policy.Offline, Phase: policy.PhaseRun}
	}
	return network.Access{
		Network: record.Network, Phase: policy.PhaseRun,
		Allow: append(allow, state.Network.Allow...), Deny: append(deny, state.Network.Deny...),
		Registries: state.Network.Registries, Mirrors: state.Network.Mirrors,
	}
}
