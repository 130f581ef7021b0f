package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/network/broker"
)

// BenchmarkBroker times a request to its first streamed byte, straight to an upstream on loopback
// and through the broker. 50 kB is an agent's first request, and 800 kB
// fills a context of 200,000 tokens.
func BenchmarkBroker(b *testing.B) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "data: {\"usage\":{\"output_tokens\":1}}\n\n")
	}))
	defer upstream.Close()
	lender, err := broker.New(broker.Config{API: broker.Anthropic, Key: "made-up", Base: upstream.URL})
	if err != nil {
		b.Fatal(err)
	}
	front := httptest.NewServer(lender)
	defer front.Close()

	turn := `{"role":"assistant","content":[{"type":"tool_use","id":"t","name":"Read","input":{"file_path":"main.go"}}]},` +
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"t","content":"` +
		strings.Repeat(`\tif err != nil {\n\t\treturn fmt.Errorf(\"open the file: %w\", err)\n\t}\n`, 40) + `"}]}`
	for _, size := range []struct {
		kB         int
		must, goal float64
	}{{50, 5, 1}, {800, 5, 3}, {8000, 0, 0}} {
		body := `{"messages":[` + strings.Repeat(turn+",", size.kB*1000/len(turn)) + turn + `]}`
		var direct, brokered []time.Duration
		for range 101 {
			direct = append(direct, timeToFirstByte(b, upstream.URL, lender.Placeholder(), body))
			brokered = append(brokered, timeToFirstByte(b, front.URL, lender.Placeholder(), body))
		}
		added := milliseconds(percentile(brokered, 50) - percentile(direct, 50))
		figure(b, fmt.Sprintf("broker: added to the first byte, %d kB request", size.kB), added, size.must, size.goal, "ms")
	}
}

func timeToFirstByte(b *testing.B, base, placeholder, body string) time.Duration {
	request, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, base+"/v1/messages", strings.NewReader(body))
	request.Header.Set("X-Api-Key", placeholder)
	start := time.Now()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if _, err := io.ReadFull(response.Body, make([]byte, 1)); err != nil || response.StatusCode != http.StatusOK {
		b.Fatal(response.Status, err)
	}
	elapsed := time.Since(start)
	_, _ = io.Copy(io.Discard, response.Body)
	return elapsed
}
