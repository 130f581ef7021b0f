package scan

import "slices"

// Trigger is what a person does that sets a finding off.
type Trigger string

// The triggers.
const (
	OnOpen         Trigger = "open"
	OnCD           Trigger = "cd"
	OnGit          Trigger = "git"
	OnAgent        Trigger = "agent"
	OnDevcontainer Trigger = "devcontainer"
	OnInstall      Trigger = "install"
	OnBuild        Trigger = "build"
	OnRun          Trigger = "run"
	OnTest         Trigger = "test"
	OnPush         Trigger = "push"
	// OnRead marks what deceives a reader, whether or not it runs.
	OnRead Trigger = "read"
)

type triggerTitle struct {
	trigger Trigger
	title   string
}

// triggerTitles is in the order of display: the less a person has to do, the earlier.
var triggerTitles = []triggerTitle{
	{OnOpen, "on opening in an editor"},
	{OnCD, "on entering the folder"},
	{OnGit, "on a git command"},
	{OnAgent, "on starting a coding agent"},
	{OnDevcontainer, "on reopening in a container"},
	{OnInstall, "on install"},
	{OnBuild, "on build"},
	{OnRun, "on run"},
	{OnTest, "on test"},
	{OnPush, "on push or deploy"},
	{OnRead, "hidden or unreadable"},
}

// Title is a heading for the trigger's findings, such as "on install".
func (t Trigger) Title() string {
	if rank := t.rank(); rank >= 0 {
		return triggerTitles[rank].title
	}
	return string(t)
}

func (t Trigger) rank() int {
	return slices.IndexFunc(triggerTitles, func(known triggerTitle) bool { return known.trigger == t })
}
