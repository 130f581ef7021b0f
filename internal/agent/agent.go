// Package agent runs coding agents: Claude Code, Codex and opencode. It knows how each is
// installed, how it is started with a repository's own settings off, and how its events are read.
package agent

import (
	"strings"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/network/broker"
)

// Agent is one maker's program.
type Agent interface {
	// APIs lists the model APIs that it speaks, the preferred one first.
	APIs() []broker.API
	// Release is the tested build for an architecture, or with a version, that one.
	Release(arch Arch, version string) Release
	// Start says how to run it.
	Start(Launch) (Start, error)
	// Read takes in one line that it printed while headless.
	Read(line []byte, turn *Turn)
}

// Names of the agents.
const (
	Claude   = "claude"
	Codex    = "codex"
	Opencode = "opencode"
)

// Named finds an agent by its name, in any letter case.
func Named(name string) (Agent, error) {
	switch strings.ToLower(name) {
	case Claude:
		return claude{}, nil
	case Codex:
		return codex{}, nil
	case Opencode:
		return opencode{}, nil
	}
	return nil, fault.New(fault.Usage, "%q is not an agent", name).WithHint("use claude, codex or opencode")
}

// Launch is what an agent is started with. It never holds a secret.
type Launch struct {
	// Program is the path of the installed program.
	Program string
	// Dir is the folder of the work in the box, and Scratch one for this run's files.
	Dir, Scratch string
	// Briefing tells the model where it is.
	Briefing string
	// Headless runs read the task from stdin, and print events.
	Headless bool
	// Args are the user's own.
	Args []string

	API broker.API
	// BaseURL is where the API is to be found from inside the container. It has no /v1.
	BaseURL string
	// Placeholder stands in for an API key.
	Placeholder string
	// ToolsURL is the MCP server through which a signed-in agent reaches the box.
	ToolsURL string
}

// Start is a command, and the files that must be there before it runs.
type Start struct {
	Command link.Command
	// Files maps paths to contents. A file that exists already is kept.
	Files map[string]string
}

// placeholderVariable carries the placeholder to the agents that take the name of a variable.
const placeholderVariable = "CORDON_API_PLACEHOLDER"
