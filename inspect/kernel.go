package inspect

import "github.com/cordon/cordon/policy"

// Kernel is what the guest sees from inside, before it runs any command. It catches an engine
// that reports one thing and does another.
type Kernel struct {
	UID int `json:"uid"`
	// Capabilities is the union of the permitted and bounding sets, as a bit mask.
	Capabilities uint64 `json:"capabilities"`
	NoNewPrivs   bool   `json:"noNewPrivs"`
	Seccomp      bool   `json:"seccomp"`
	ReadOnlyRoot bool   `json:"readOnlyRoot"`
	PID          int    `json:"pid"`
	// Interfaces lists those that are up, loopback aside.
	Interfaces []string `json:"interfaces"`
	// These are the control group's limits: zero if there is none, or if it cannot be read.
	Memory policy.Size `json:"memory"`
	CPUs   float64     `json:"cpus"`
	Pids   int64       `json:"pids"`
}
