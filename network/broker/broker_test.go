package broker

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
)

const madeUpKey = "sk-made-up-0123456789"

// rig is a Broker between a client and an upstream, all on loopback.
type rig struct {
	*Broker
	url     string
	reached atomic.Int64
	ended   chan Event
}

func newRig(t *testing.T, api API, budget int64, upstream http.HandlerFunc) *rig {
	t.Helper()
	r := &rig{ended: make(chan Event, 100)}
	vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.reached.Add(1)
		upstream(w, request)
	}))
	t.Cleanup(vendor.Close)
	var err error
	r.Broker, err = New(Config{API: api, Key: madeUpKey, Base: vendor.URL, Budget: budget, Observe: func(e Event) { r.ended <- e }})
	if err != nil {
		t.Fatal(err)
	}
	front := httptest.NewServer(r.Broker)
	t.Cleanup(front.Close)
	r.url = front.URL
	return r
}

func answerWith(stream string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, stream)
		_ = http.NewResponseController(w).Flush()
	}
}

func (r *rig) request(t *testing.T, body string) *http.Request {
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, r.url+r.dialect.billed[0], strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+r.Placeholder())
	return request
}

func (r *rig) post(t *testing.T, body string) (int, string) { return send(t, r.request(t, body)) }

// send returns the status, and the whole response with its headers.
func send(t *testing.T, request *http.Request) (int, string) {
	t.Helper()
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Error(err)
		return 0, ""
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Error(err)
	}
	return response.StatusCode, fmt.Sprint(response.Header, string(body))
}

func TestOnlyTheRealKeyGoesUpAndInOneHeader(t *testing.T) {
	for api, want := range map[API]string{Anthropic: "X-Api-Key: " + madeUpKey, OpenAI: "Authorization: Bearer " + madeUpKey} {
		dumps := make(chan string, 1)
		rig := newRig(t, api, 0, func(_ http.ResponseWriter, r *http.Request) {
			dump, _ := httputil.DumpRequest(r, true)
			dumps <- string(dump)
		})
		body := `{ "model" : "` + rig.Placeholder() + `" }`
		request := rig.request(t, body)
		request.Host = "theirs.invalid"
		request.Header.Add("Authorization", "Bearer theirs")
		for _, name := range []string{"X-Api-Key", "Api-Key", "Cookie", "Proxy-Authorization", "Anthropic-Api-Key",
			"Anthropic-Workspace-Id", "OpenAI-Organization", "OpenAI-Project", "X-Forwarded-Host", "X-HTTP-Method-Override"} {
			request.Header.Set(name, "theirs")
		}
		request.Header.Set("User-Agent", rig.Placeholder())
		request.Header.Set("Anthropic-Beta", "a-feature")
		request.Header.Set("OpenAI-Beta", "a-feature")
		send(t, request)

		got := <-dumps
		if strings.Contains(got, "theirs") || strings.Count(got, madeUpKey) != 1 || !strings.Contains(got, want) ||
			strings.Count(got, "a-feature") != 1 || !strings.HasSuffix(got, body) {
			t.Errorf("the %s upstream got:\n%s", api, got)
		}
	}
}

func TestOnlyInferenceWithThePlaceholderPasses(t *testing.T) {
	rig := newRig(t, Anthropic, 0, answerWith(""))
	other := newRig(t, Anthropic, 0, answerWith(""))
	for name, c := range map[string]struct {
		change func(*http.Request)
		status int
	}{
		"the caller's own key":      {func(r *http.Request) { r.Header.Set("Authorization", "Bearer theirs") }, 401},
		"another run's placeholder": {func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+other.Placeholder()) }, 401},
		"files":                     {func(r *http.Request) { r.URL.Path = "/v1/files" }, 404},
		"batches":                   {func(r *http.Request) { r.URL.Path = "/v1/messages/batches" }, 404},
		"dot segments":              {func(r *http.Request) { r.URL.Path = "/v1/messages/../files" }, 404},
		"the other API":             {func(r *http.Request) { r.URL.Path = "/v1/responses" }, 404},
		"a key in the query":        {func(r *http.Request) { r.URL.RawQuery = "beta=true&key=theirs" }, 404},
		"GET":                       {func(r *http.Request) { r.Method = http.MethodGet }, 404},
		"an encoded body":           {func(r *http.Request) { r.Header.Set("Content-Encoding", "gzip") }, 415},
	} {
		request := rig.request(t, "{}")
		c.change(request)
		if status, _ := send(t, request); status != c.status || rig.reached.Load() != 0 {
			t.Errorf("%s: status %d, and the upstream got %d requests", name, status, rig.reached.Load())
		}
		if event := <-rig.ended; event.Refusal == "" {
			t.Errorf("%s: the refusal was not observed", name)
		}
	}
	for _, target := range []string{"/v1/messages?beta=true", "/v1/messages/count_tokens"} {
		request := rig.request(t, "{}")
		request.URL, _ = request.URL.Parse(target)
		if status, answer := send(t, request); status != 200 {
			t.Errorf("%s: %s", target, answer)
		}
	}
}

func TestAnOversizedBodyIsRefused(t *testing.T) {
	rig := newRig(t, Anthropic, 0, answerWith(""))
	for _, length := range []int64{-1, maxBody + 1} {
		request, answer := rig.request(t, strings.Repeat(" ", maxBody+1)), httptest.NewRecorder()
		request.ContentLength = length
		if rig.ServeHTTP(answer, request); answer.Code != http.StatusRequestEntityTooLarge {
			t.Errorf("with a length of %d the status is %d", length, answer.Code)
		}
	}
}

func TestAnEchoDoesNotRevealTheKey(t *testing.T) {
	rig := newRig(t, Anthropic, 0, func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("X-Api-Key")
		w.Header().Set("Request-Id", key)
		w.Header().Set("X-Echo", key)
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, "bad key "+key+" sk-")
	})
	status, answer := rig.post(t, "{}")
	if status != 429 || strings.Contains(answer, madeUpKey) || !strings.Contains(answer, "Retry-After:[7]") || !strings.HasSuffix(answer, "bad key [key] sk-") {
		t.Errorf("%d %s", status, answer)
	}
}

func TestAKeyThatIsAWordLeavesAnswersWhole(t *testing.T) {
	for status, want := range map[int]string{200: "[text/plain] data: edit the text", 401: "[] data: edit the [key]"} {
		vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/plain")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "data: edit the text")
		}))
		t.Cleanup(vendor.Close)
		broker, err := New(Config{API: OpenAI, Key: "text", Base: vendor.URL})
		if err != nil {
			t.Fatal(err)
		}
		request, answer := httptest.NewRequest(http.MethodPost, "/v1/responses", strings.NewReader("{}")), httptest.NewRecorder()
		request.Header.Set("X-Api-Key", broker.Placeholder())
		broker.ServeHTTP(answer, request)
		if got := fmt.Sprint(answer.Header()["Content-Type"], " ", answer.Body); got != want {
			t.Errorf("%d: %q", status, got)
		}
	}
}

func TestTheKeyIsRedactedWhereverItIsSplit(t *testing.T) {
	const text = "sk-sk-" + madeUpKey + madeUpKey + "."
	for cut := range len(text) {
		out := httptest.NewRecorder()
		r := &redactor{secret: []byte(madeUpKey), out: out}
		_, _ = r.Write([]byte(text[:cut]))
		_, _ = r.Write([]byte(text[cut:]))
		if got := out.Body.String(); got != "sk-sk-[key][key]." {
			t.Errorf("cut at %d: %q", cut, got)
		}
	}
}

func TestARedirectIsNeitherFollowedNorPassedOn(t *testing.T) {
	rig := newRig(t, OpenAI, 0, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	if status, answer := rig.post(t, "{}"); status != 424 || strings.Contains(answer, "elsewhere") || rig.reached.Load() != 1 {
		t.Errorf("%d %s", status, answer)
	}
	if event := <-rig.ended; event.Refusal != "" || event.Failure == "" {
		t.Errorf("the upstream's fault was laid on the caller: %+v", event)
	}
}

func TestEventsArriveBeforeTheAnswerEnds(t *testing.T) {
	read := make(chan struct{})
	rig := newRig(t, Anthropic, 0, func(w http.ResponseWriter, r *http.Request) {
		answerWith("event: ping\n")(w, r)
		<-read
		panic(http.ErrAbortHandler)
	})
	response, err := http.DefaultClient.Do(rig.request(t, "{}"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	line, _ := bufio.NewReader(response.Body).ReadString('\n')
	close(read)
	if _, err := io.ReadAll(response.Body); line != "event: ping\n" || err == nil {
		t.Errorf("read %q, and the broken stream ended with %v", line, err)
	}
}

func TestBaseURLs(t *testing.T) {
	for _, c := range []struct {
		api        API
		base, want string
	}{
		{Anthropic, "", "https://api.anthropic.com/v1"},
		{Anthropic, " HTTPS://gw.invalid/claude/\r\n", "https://gw.invalid/claude/v1"},
		{Anthropic, "https://gw.invalid/v1/", "https://gw.invalid/v1"},
		{OpenAI, "", "https://api.openai.com/v1"},
		{OpenAI, "http://gw.invalid:4000", "http://gw.invalid:4000/v1"},
		{OpenAI, "https://gw.invalid/openai", "https://gw.invalid/openai"},
		{OpenAI, "gw.invalid", ""},
		{OpenAI, "https://me:secret@gw.invalid", ""},
	} {
		got, err := c.api.ParseBase(c.base)
		if err == nil && got.String() != c.want || err != nil && (c.want != "" || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%q gave %v, %v", c.base, got, err)
		}
	}
}
