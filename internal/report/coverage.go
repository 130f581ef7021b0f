package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cordon/cordon/inspect/watch"
	"github.com/cordon/cordon/policy"
)

// Coverage says what a report rests on.
type Coverage struct {
	Covered []string `json:"covered"`
	// Gaps are what this box's evidence lacks, and another's might have.
	Gaps []string `json:"gaps"`
	// Limits hold for every report.
	Limits []string `json:"limits"`
}

func coverageOf(evidence Evidence) Coverage {
	c := Coverage{
		Covered: []string{"Every lookup and connection by name, from the gateway's log, which the box cannot edit."},
		Gaps:    orEmpty(evidence.Gaps),
		Limits: []string{
			"A quiet run does not prove a repository harmless. Code may wait for input, a date or another system.",
			"A refused download hides whatever it would have done next.",
			"What is sent inside TLS, reads of environment variables, and files made and removed again are not seen.",
			"The sensors share the box with the code, which can notice them and race them.",
		},
	}
	if evidence.Scan == nil {
		c.gap("The repository was not scanned.")
	} else {
		c.Covered = append(c.Covered, fmt.Sprintf("A scan of %s, which ran none of them.", counted(evidence.Scan.Files, "file")))
	}
	for _, phase := range []policy.Phase{policy.PhaseFetch, policy.PhaseScripts, policy.PhaseRun} {
		events := filter(evidence.Watch, func(e watch.Event) bool { return e.Phase == phase })
		c.addPhase(phase, events, evidence.Running && phase == policy.PhaseRun)
	}

	switch deps := evidence.Subject.Deps; {
	case deps == "failed" || deps == "partial":
		c.gap("Not every dependency was installed, so some of their code never ran.")
	case deps != "none" && !slices.ContainsFunc(evidence.Watch, func(e watch.Event) bool { return e.Phase != policy.PhaseRun }):
		c.gap("No record of the dependencies' install is on this machine.")
	}
	if !slices.ContainsFunc(evidence.Watch, func(e watch.Event) bool { return e.Phase == policy.PhaseRun && e.Kind == watch.Exec && !e.Tool }) {
		c.gap("None of the repository's own code was run.")
	}
	return c
}

func (c *Coverage) gap(format string, args ...any) {
	if gap := fmt.Sprintf(format, args...); !slices.Contains(c.Gaps, gap) {
		c.Gaps = append(c.Gaps, gap)
	}
}

// maxReasons bounds the reasons for lost events, which a guest that was taken over could invent.
const maxReasons = 8

func (c *Coverage) addPhase(phase policy.Phase, events []watch.Event, running bool) {
	gapsBefore, open := len(c.Gaps), 0
	lost := map[string]int{}
	for _, event := range events {
		switch event.Kind {
		case watch.Start:
			open++
			c.addSensors(phase, event.Coverage)
		case watch.End:
			open--
		case watch.Lost:
			if _, known := lost[event.Target]; known || len(lost) < maxReasons {
				lost[event.Target] += event.Count
			}
		}
	}
	switch {
	case len(events) == 0:
	case len(c.Gaps) == gapsBefore:
		c.Covered = append(c.Covered, fmt.Sprintf("In the %s phase: programs, dials to bare addresses, decoys and changed files.", phase))
	default:
		c.Covered = append(c.Covered, fmt.Sprintf("In the %s phase: changed files, and what the sensors that worked could see.", phase))
	}
	for _, reason := range slices.Sorted(maps.Keys(lost)) {
		c.gap("In the %s phase, %s went unrecorded: %s.", phase, counted(lost[reason], "event"), reason)
	}
	if open > 1 || open == 1 && !running {
		c.gap("In the %s phase, the container ended abruptly. Its last events and changed files are missing.", phase)
	}
}

func (c *Coverage) addSensors(phase policy.Phase, sensors watch.Coverage) {
	for _, sensor := range []struct{ unseen, why string }{
		{"child programs and dials to bare addresses", sensors.NoCalls},
		{"reads of decoys", sensors.NoDecoys},
		{"the processes that read decoys", sensors.NoReaders},
	} {
		if sensor.why != "" {
			c.gap("In the %s phase, %s were not seen: %s.", phase, sensor.unseen, sensor.why)
		}
	}
}
