package hostagent

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon/cordon/internal/hostagent/route"
)

// Agent is a coding agent that runs on the host.
type Agent string

// The agents.
const (
	Claude   Agent = "claude"
	Codex    Agent = "codex"
	Opencode Agent = "opencode"
)

// UnmarshalText accepts an agent's name in any letter case.
func (a *Agent) UnmarshalText(name []byte) error {
	switch parsed := Agent(strings.ToLower(string(name))); parsed {
	case Claude, Codex, Opencode:
		*a = parsed
		return nil
	}
	return fmt.Errorf("%q is not an agent: use claude, codex or opencode", name)
}

const (
	// ownMark tells cordon's hooks and files from the user's, in any format.
	ownMark = "added by cordon install"
	marker  = ownMark + ", format 1"
)

const codexRule = `# %s
# Codex's own sandbox blocks the engine's socket. These commands run in a box instead.
prefix_rule(pattern = [%q, "run", "-c"], decision = "allow")
`

var (
	//go:embed skill.md
	skill string
	//go:embed plugin.js
	plugin string
)

// Installation is cordon's place in one agent's settings.
type Installation struct {
	Agent Agent
	// Cordon is the absolute path of the program.
	Cordon string
	// Only limits the hook to these folders.
	Only []string
}

// files lists what the agent reads, where it reads it.
func (i Installation) files() ([]file, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	skillIn := func(dir string) file {
		return file{filepath.Join(dir, "skills", "cordon", "SKILL.md"), ownFile(strings.Replace(skill, "MARKER", marker, 1))}
	}
	switch i.Agent {
	case Claude:
		chosen := os.Getenv("CLAUDE_CONFIG_DIR")
		dir := cmp.Or(chosen, filepath.Join(home, ".claude"))
		return []file{
			{filepath.Join(dir, "settings.json"), jsonHooks{matcher: "Bash|Monitor|PowerShell", command: i.hookCommand()}},
			{filepath.Join(cmp.Or(chosen, home), ".claude.json"), jsonServer{i.Cordon}},
			skillIn(dir),
		}, nil
	case Codex:
		dir := cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex"))
		return []file{
			{filepath.Join(dir, "hooks.json"), jsonHooks{matcher: "Bash", command: i.hookCommand()}},
			{filepath.Join(dir, "config.toml"), tomlServer{i.Cordon}},
			{filepath.Join(dir, "rules", "cordon.rules"), ownFile(fmt.Sprintf(codexRule, marker, i.Cordon))},
			skillIn(dir),
		}, nil
	}
	dir := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "opencode")
	words, err := json.Marshal(i.hookWords())
	return []file{
		{filepath.Join(dir, "plugins", "cordon.js"), ownFile(strings.NewReplacer("MARKER", marker, "HOOK", string(words)).Replace(plugin))},
		skillIn(dir),
	}, err
}

func (i Installation) hookWords() []string {
	words := []string{i.Cordon, "hook", string(i.Agent)}
	for _, folder := range i.Only {
		words = append(words, "--only", folder)
	}
	return words
}

// hookCommand is for a shell. Agents go on with the command when a hook fails in any way but with
// code 2, so this turns every failure into that, a missing cordon included.
func (i Installation) hookCommand() string {
	words := i.hookWords()
	for at, word := range words {
		words[at] = route.Quote(word)
	}
	return strings.Join(words, " ") + " || exit 2 # " + marker
}
