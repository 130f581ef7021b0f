// Package gates judges whether a container is as its role demands. It is pure: facts and a
// policy go in, and verdicts with reasons come out.
package gates

import (
	"fmt"
	"strings"

	"github.com/cordon/cordon/inspect"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/policy"
)

// Verdict is one gate's decision, with its reason. The zero Verdict refuses.
type Verdict struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

// subject is what each gate is given.
type subject struct {
	facts inspect.Container
	want  policy.Container
	cage  policy.Cage
}

// Judge runs every gate on what the engine reports.
func Judge(facts inspect.Container, want policy.Container) []Verdict {
	cage, known := want.Role.Cage()
	if !known {
		return []Verdict{refuse("%q is not a role", want.Role).named("role")}
	}
	s := subject{facts: facts, want: want, cage: cage}
	return []Verdict{
		s.mounts().named("mounts"),
		s.privilege().named("privilege"),
		s.capabilities().named("capabilities"),
		s.user().named("user"),
		s.readOnlyRoot().named("read-only-root"),
		s.noNewPrivileges().named("no-new-privileges"),
		s.seccomp().named("seccomp"),
		s.namespaces().named("namespaces"),
		s.devices().named("devices"),
		s.network().named("network"),
		s.ports().named("ports"),
		s.limits().named("limits"),
		s.image().named("image"),
		s.runtime().named("runtime"),
		s.logs().named("logs"),
		JudgeAgent(facts),
	}
}

// Refusal is nil if there are verdicts and all of them pass. Otherwise it names those that fail.
func Refusal(verdicts []Verdict) error {
	var reasons []string
	for _, verdict := range verdicts {
		if !verdict.OK {
			reasons = append(reasons, verdict.Name+": "+verdict.Detail)
		}
	}
	if len(verdicts) == 0 {
		reasons = []string{"nothing was checked"}
	}
	if len(reasons) == 0 {
		return nil
	}
	return fault.New(fault.GateRefused, "a gate refused the container: %s", strings.Join(reasons, "; ")).
		WithHint("the container was changed, or the engine cannot enforce this; `cordon doctor` checks the engine")
}

func pass(format string, args ...any) Verdict {
	return Verdict{OK: true, Detail: fmt.Sprintf(format, args...)}
}

func refuse(format string, args ...any) Verdict {
	return Verdict{Detail: fmt.Sprintf(format, args...)}
}

func (v Verdict) named(name string) Verdict {
	v.Name = name
	return v
}
