package store

import "github.com/cordon/cordon/network"

// Network is what a box's rules need beyond its settings.
type Network struct {
	// Registries and Mirrors are what the rule @registries stands for.
	Registries []network.Endpoint `json:"registries,omitempty"`
	Mirrors    []network.Endpoint `json:"mirrors,omitempty"`
	// Allow and Deny are the rules that were added after the box was made.
	Allow []network.Rule `json:"allow,omitempty"`
	Deny  []network.Rule `json:"deny,omitempty"`
}
