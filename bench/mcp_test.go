package bench

import (
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon/cordon/internal/testenv"
)

// mcpSide is the exec tool of a running `cordon mcp`, gates and shell included.
func mcpSide(b *testing.B, env *testenv.Env, box string) side {
	transport := &mcp.CommandTransport{Command: env.Command(b, "cordon", "mcp", "--box", box)}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(b.Context(), transport, nil)
	must(b, err)
	b.Cleanup(func() { _ = session.Close() })
	return side{run: func() {
		result, err := session.CallTool(b.Context(), &mcp.CallToolParams{Name: "exec", Arguments: map[string]string{"command": "true"}})
		if err != nil || result.IsError {
			b.Fatal(result, err)
		}
	}}
}

func BenchmarkMCPExec(b *testing.B) {
	f := newFixture(b)
	plain := f.newPlainBox(b)
	plain.create(b)
	compare(b, row{
		job: "a shell command through MCP", runs: 101,
		cordon:   mcpSide(b, f.Env, f.box.Name),
		baseline: side{name: "`docker exec … bash -c`", run: func() { plain.docker(b, "exec", plain.name, "bash", "-c", "true") }},
	})
}
