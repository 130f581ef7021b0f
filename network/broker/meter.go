package broker

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
)

// bytesPerToken turns a size into an estimate, where the upstream reported no count.
const bytesPerToken = 4

// meter reads one answer as it passes, for the tokens that it reports. Hanging up before the
// report must not make a request free, so what goes unreported is estimated.
type meter struct {
	worstCase Usage
	sent      atomic.Bool

	status   int
	streamed bool
	received int64
	// pending is the unfinished line of a stream, or all of a plain answer.
	pending []byte

	reported Usage
	complete bool
}

func (m *meter) begin(response *http.Response) {
	m.status = response.StatusCode
	m.streamed = strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
}

func (m *meter) Write(p []byte) (int, error) {
	m.received += int64(len(p))
	for piece := range bytes.Lines(p) {
		if len(m.pending) < maxBody {
			m.pending = append(m.pending, piece...)
		}
		if m.streamed && piece[len(piece)-1] == '\n' {
			m.readPending()
		}
	}
	return len(p), nil
}

// usage is what to charge, once the answer has ended in whatever way.
func (m *meter) usage() Usage {
	m.readPending()
	used := m.reported
	if m.complete || !m.sent.Load() || m.status >= http.StatusMultipleChoices {
		return used
	}
	if used.Charged() == 0 {
		used.Input = m.worstCase.Input
	}
	// The vendor stops a stream when its caller leaves, but may finish a plain answer.
	if m.streamed {
		used.Output = max(used.Output, min(m.received/bytesPerToken, m.worstCase.Output))
	} else {
		used.Output = m.worstCase.Output
	}
	return used
}

// counts is the usage object of either API.
type counts struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	// OpenAI counts its cached tokens within Input.
	Within struct {
		CacheRead int64 `json:"cached_tokens"`
	} `json:"input_tokens_details"`
	// Passes lists every run of the model. The counts above leave out one that compacted the context.
	Passes []counts `json:"iterations"`
}

func (c counts) usage() Usage {
	return Usage{Input: c.Input - c.Within.CacheRead, Output: c.Output, CacheWrite: c.CacheWrite, CacheRead: c.CacheRead + c.Within.CacheRead}
}

func (m *meter) readPending() {
	data := bytes.TrimPrefix(m.pending, []byte("data:"))
	m.pending = m.pending[:0]
	type holder struct {
		Usage *counts `json:"usage"`
	}
	var event struct {
		holder
		Message  holder `json:"message"`
		Response holder `json:"response"`
	}
	if !bytes.Contains(data, []byte(`"usage"`)) || json.Unmarshal(data, &event) != nil {
		return
	}
	m.record(event.Message.Usage) // Anthropic's opening count, which lacks the output.
	for _, final := range []*counts{event.Usage, event.Response.Usage} {
		m.record(final)
		m.complete = m.complete || final != nil && final.Output > 0
	}
}

// record keeps the highest of each count, since they are running totals.
func (m *meter) record(c *counts) {
	if c == nil {
		return
	}
	var passes Usage
	for _, pass := range c.Passes {
		passes = passes.Plus(pass.usage())
	}
	old, whole := m.reported, c.usage()
	m.reported = Usage{
		Input:      max(old.Input, whole.Input, passes.Input),
		Output:     max(old.Output, whole.Output, passes.Output),
		CacheWrite: max(old.CacheWrite, whole.CacheWrite, passes.CacheWrite),
		CacheRead:  max(old.CacheRead, whole.CacheRead, passes.CacheRead),
	}
}
