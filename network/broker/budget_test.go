package broker

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
)

const (
	messageStart = "event: message_start\r\ndata: {\"message\":{\"usage\":{\"input_tokens\":10,\"cache_creation_input_tokens\":20,\"cache_read_input_tokens\":300,\"output_tokens\":1}}}\r\n\r\n"
	messageEnd   = "data:{\"usage\":{\"output_tokens\":40}}\n\n"
)

func TestTokensAreCounted(t *testing.T) {
	plain := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	for name, c := range map[string]struct {
		api      API
		upstream http.HandlerFunc
		want     Usage
	}{
		"a message stream": {Anthropic, answerWith(messageStart + messageEnd), Usage{10, 40, 20, 300}},
		"a response stream": {OpenAI, answerWith(`data: {"response":{"usage":null}}` + "\n\n" +
			`data: {"response":{"usage":{"input_tokens":100,"input_tokens_details":{"cached_tokens":70},"output_tokens":5}}}`), Usage{30, 5, 0, 70}},
		"a compaction": {Anthropic, answerWith(`data: {"usage":{"input_tokens":5,"output_tokens":1,"iterations":[` +
			`{"input_tokens":900,"output_tokens":30},{"input_tokens":5,"output_tokens":1}]}}`), Usage{Input: 905, Output: 31}},
		"a plain answer":           {Anthropic, plain(200, "{\n\"usage\":{\"input_tokens\":3,\n\"output_tokens\":4}}"), Usage{Input: 3, Output: 4}},
		"a plain answer, no count": {Anthropic, plain(200, "{}"), Usage{Input: 4, Output: 500}},
		"an error":                 {Anthropic, plain(529, "{}"), Usage{}},
	} {
		rig := newRig(t, c.api, 0, c.upstream)
		rig.post(t, map[API]string{Anthropic: `{"max_tokens":500}`, OpenAI: "{}"}[c.api])
		if <-rig.ended; rig.Usage() != c.want {
			t.Errorf("%s: counted %+v, want %+v", name, rig.Usage(), c.want)
		}
	}
}

func TestHangingUpIsNotFree(t *testing.T) {
	rig := newRig(t, OpenAI, 0, func(w http.ResponseWriter, r *http.Request) {
		answerWith(strings.Repeat("data: {}\n\n", 40))(w, r)
		<-r.Context().Done()
	})
	response, err := http.DefaultClient.Do(rig.request(t, `{"input":"`+strings.Repeat("a", 3988)+`"}`))
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.ReadFull(response.Body, make([]byte, 400))
	_ = response.Body.Close()
	if <-rig.ended; rig.Usage() != (Usage{Input: 1000, Output: 100}) {
		t.Errorf("counted %+v", rig.Usage())
	}
}

func TestTheBudgetHoldsAgainstManyRequestsAtOnce(t *testing.T) {
	const each = 10 + 20 + 300/10 + 40
	rig := newRig(t, Anthropic, 3*each, answerWith(messageStart+messageEnd))
	var callers sync.WaitGroup
	for range 40 {
		callers.Go(func() {
			if status, answer := rig.post(t, `{"max_tokens":100}`); status != 200 && !strings.Contains(answer, "budget of 300 tokens") {
				t.Errorf("%d %s", status, answer)
			}
		})
	}
	callers.Wait()
	<-rig.Exhausted()
	if rig.reached.Load() != 3 || rig.Usage().Charged() != 3*each {
		t.Errorf("%d requests went up, and used %+v", rig.reached.Load(), rig.Usage())
	}
}
