package bench

import (
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// BenchmarkMCPExec times the exec tool of a running `cordon mcp`, gates and shell included.
func BenchmarkMCPExec(b *testing.B) {
	f := newFixture(b)
	plain := f.newPlainBox(b)
	plain.create(b)
	transport := &mcp.CommandTransport{Command: f.Command(b, "cordon", "mcp", "--box", f.box.Name)}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(b.Context(), transport, nil)
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = session.Close() }()
	compare(b, row{
		job: "a shell command through MCP", runs: 101,
		cordon: side{run: func() {
			result, err := session.CallTool(b.Context(), &mcp.CallToolParams{Name: "exec", Arguments: map[string]string{"command": "true"}})
			if err != nil || result.IsError {
				b.Fatal(result, err)
			}
		}},
		baseline: side{name: "`docker exec … bash -c`", run: func() { plain.docker(b, "exec", plain.name, "bash", "-c", "true") }},
	})
}
