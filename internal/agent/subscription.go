package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/policy"
)

// CredentialFile is where Claude Code keeps a login. cordon asks only whether it exists.
const CredentialFile = policy.LoginDir + "/.credentials.json"

// loginVariable puts the credential, and nothing else, in the login volume. Settings and
// transcripts stay in HOME, which goes with the container.
const loginVariable = "CLAUDE_SECURESTORAGE_CONFIG_DIR=" + policy.LoginDir

// toolsName is what the agent calls cordon's MCP server.
const toolsName = "cordon"

// VendorHosts are what signing in and inference need.
func VendorHosts() []string {
	return []string{"api.anthropic.com", "platform.claude.com", "claude.ai", "claude.com"}
}

// LoginCommand is Claude Code's own sign-in, with the user's arguments.
func LoginCommand(program string, args []string) link.Command {
	return link.Command{
		Args: append([]string{program, "auth", "login"}, args...),
		Env:  []string{loginVariable, claudeQuiet},
		Dir:  policy.HomeDir,
	}
}

// SignedIn is Claude Code on a subscription. It runs beside the login, so it has no tool that
// touches its own container, and reaches the box through Launch.ToolsURL.
type SignedIn struct{ claude }

// Start refuses every argument that is not known to leave the tools as they are.
func (SignedIn) Start(l Launch) (Start, error) {
	var err error
	if l.Args, err = harmlessArgs(l.Args); err != nil {
		return Start{}, err
	}
	l.Dir = policy.HomeDir
	return startClaude(l, []string{
		"--tools=", "--restricted", "--setting-sources=", "--permission-mode=dontAsk", "--allowedTools=mcp__" + toolsName,
		fmt.Sprintf(`--mcp-config={"mcpServers":{%q:{"type":"http","url":%q}}}`, toolsName, l.ToolsURL),
	}, []string{
		loginVariable, "ENABLE_TOOL_SEARCH=false",
		// The account's connectors are tools too, and @path in a task would send a local file.
		"ENABLE_CLAUDEAI_MCP_SERVERS=false", "CLAUDE_CODE_DISABLE_FILE_MENTIONS=1",
	})
}

// Read also checks what the agent says that it has, and stops a run that has anything else.
func (SignedIn) Read(line []byte, turn *Turn) {
	event := decode[claudeEvent](line)
	if event.Type == "system" && event.Subtype == "init" {
		local := slices.IndexFunc(event.Tools, func(tool string) bool {
			// Claude Code adds StructuredOutput for --json-schema. It only carries the answer.
			return !strings.HasPrefix(tool, "mcp__"+toolsName+"__") && tool != "StructuredOutput"
		})
		switch {
		case local >= 0:
			turn.abort("this version of Claude Code kept the local tool " + event.Tools[local])
		case len(event.Servers) != 1 || event.Servers[0].Status != "connected":
			turn.abort("it did not connect to the box's tools")
		}
	}
	event.apply(turn)
}

// harmlessArgs joins each flag to its value, so that no value can be read as a flag.
func harmlessArgs(args []string) ([]string, error) {
	switches := []string{"-p", "--print", "--verbose", "--ax-screen-reader", "--include-partial-messages", "-v", "--version", "-h", "--help"}
	valued := []string{
		"--model", "--fallback-model", "--effort", "--max-turns", "--autocompact", "--name",
		"--system-prompt", "--append-system-prompt", "--output-format", "--json-schema",
	}
	var kept []string
	for i := 0; i < len(args); i++ {
		name, _, joined := strings.Cut(args[i], "=")
		switch {
		case slices.Contains(switches, args[i]), joined && slices.Contains(valued, name):
			kept = append(kept, args[i])
		case slices.Contains(valued, name) && i+1 < len(args):
			i++
			kept = append(kept, name+"="+args[i])
		default:
			return nil, fault.New(fault.GateRefused, "the argument %q is refused: beside your login, Claude Code must have no local tools", args[i]).
				WithHint("give a task with cordon's -p; these pass, each with a value: %s", strings.Join(valued, ", "))
		}
	}
	return kept, nil
}
