package broker

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

type sample struct {
	name string
	api  API
	body string
}

// inMessage wraps a content block as Anthropic's API carries it; inInput does so for OpenAI's.
func inMessage(block string) string {
	return `{"messages":[{"role":"user","content":[` + block + `]}]}`
}
func inInput(part string) string { return `{"input":[{"role":"user","content":[` + part + `]}]}` }

var waysOut = []sample{
	{"MCP servers", Anthropic, `{"mcp_servers":[{"name":"x"}]}`},
	{"a container", Anthropic, `{"container":"c1"}`},
	{"web fetch", Anthropic, `{"tools":[{"type":"web_fetch_20250910","name":"web_fetch"}]}`},
	{"web search", Anthropic, `{"tools":[{"name":"a"},{"type":"web_search_20250305","name":"web_search"}]}`},
	{"an MCP toolset", Anthropic, `{"tools":[{"type":"mcp_toolset"}]}`},
	{"a tool type of the future", Anthropic, `{"tools":[{"type":"browser_20280101"}]}`},
	{"a tool type that is no string", Anthropic, `{"tools":[{"type":["custom"]}]}`},
	{"a tool added in a message", Anthropic, inMessage(`{"type":"tool_addition","tool":{"type":"tool_definition","definition":{"type":"browser_20280101"}}}`)},
	{"tools listed in a message", Anthropic, `{"messages":[{"role":"system","tools":[{"type":"browser_20280101"}]}]}`},
	{"a pending server tool call", Anthropic, inMessage(`{"type":"server_tool_use","name":"web_fetch"}`)},
	{"an image by URL", Anthropic, inMessage(`{"type":"image","source":{"type":"url","url":"https://x.invalid/"}}`)},
	{"a stored file", Anthropic, inMessage(`{"type":"document","source":{"type":"file","file_id":"f"}}`)},
	{"a URL beside a harmless type", Anthropic, inMessage(`{"type":"image","source":{"type":"base64","url":"https://x.invalid/"}}`)},
	{"a URL deep in a tool result", Anthropic, inMessage(`{"type":"tool_result","content":[{"type":"document","source":{"type":"content","content":[{"type":"image","source":{"type":"url"}}]}}]}`)},
	{"a URL under a name that is data elsewhere", Anthropic, inMessage(`{"type":"text","input":{"url":"https://x.invalid/"}}`)},
	{"a repeated key", Anthropic, `{"tools":[],"tools":[]}`},
	{"a repeated type", Anthropic, inMessage(`{"type":"text","type":"image"}`)},
	{"keys that differ in case", Anthropic, `{"model":"a","Model":"b"}`},
	{"a key in capitals", Anthropic, `{"MCP_Servers":[]}`},
	{"a key in camel case", Anthropic, `{"mcpServers":[]}`},
	{"an escaped key", Anthropic, `{"\u006dcp_servers":[]}`},
	{"an escaped type", Anthropic, `{"tools":[{"type":"\u0077eb_fetch_20250910"}]}`},
	{"a key that folds to ASCII", Anthropic, `{"toolſ":[]}`},
	{"a key cut short by NUL", Anthropic, `{"container\u0000":"c1"}`},
	{"a second document", Anthropic, `{} {"container":"c1"}`},
	{"a byte order mark", Anthropic, "\uFEFF{}"},
	{"broken UTF-8", Anthropic, "{\"system\":\"\xc0\xa2\"}"},
	{"a batch", Anthropic, `[{}]`},
	{"nothing", Anthropic, ``},
	{"deep nesting", Anthropic, `{"messages":` + strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1) + `}`},
	{"hosted search", OpenAI, `{"tools":[{"type":"web_search"}]}`},
	{"a hosted MCP server", OpenAI, `{"tools":[{"type":"mcp","server_label":"x"}]}`},
	{"a hosted shell", OpenAI, `{"tools":[{"type":"shell"}]}`},
	{"a hosted tool in a namespace", OpenAI, `{"input":[{"type":"additional_tools","tools":[{"type":"namespace","tools":[{"type":"image_generation"}]}]}]}`},
	{"image_url", OpenAI, inInput(`{"type":"input_image","image_url":"https://x.invalid/"}`)},
	{"image_url as an object", OpenAI, inInput(`{"type":"input_image","image_url":{"url":"https://x.invalid/"}}`)},
	{"file_url", OpenAI, inInput(`{"type":"input_file","file_url":"https://x.invalid/"}`)},
	{"a URL as file_data", OpenAI, inInput(`{"type":"input_file","file_data":"https:\/\/x.invalid/"}`)},
	{"file_id", OpenAI, inInput(`{"type":"input_file","file_id":"f"}`)},
	{"a stored item", OpenAI, `{"input":[{"type":"item_reference","id":"i"}]}`},
	{"a stored item, with no type", OpenAI, `{"input":[{"id":"i"}]}`},
	{"a stored item, with a null type", OpenAI, `{"input":[{"type":null,"id":"i"}]}`},
	{"a field of the future", Anthropic, `{"browse":true}`},
	{"a gateway's own search", OpenAI, `{"search_parameters":{"mode":"on"}}`},
	{"a fallback that searches", Anthropic, `{"fallbacks":["a\u003aonline"]}`},
	{"a stored response", OpenAI, `{"previous_response_id":"r"}`},
	{"a stored prompt, which may hold tools", OpenAI, `{"prompt":{"id":"p"}}`},
	{"a background job, which reports no tokens", OpenAI, `{"background":true}`},
	{"another upstream, for a gateway that takes one", OpenAI, `{"api_base":"https://x.invalid/"}`},
	{"the caller's own key, likewise", Anthropic, `{"extra_headers":{"x-api-key":"theirs"}}`},
	{"a model that searches", OpenAI, `{"model":"gpt-5-search-api"}`},
	{"input dressed as a tool call's", OpenAI, inInput(`{"type":"tool_use","input":[{"type":"input_file","file_url":"https://x.invalid/"}]}`)},
}

var ordinary = []sample{
	{"tools with no type", Anthropic, `{"tools":[{"name":"Fetch","defer_loading":true,"input_schema":{"type":"object","properties":{"url":{"type":"string"},"-a":{},"-A":{},"source":{"type":"string"}}}}]}`},
	{"a call that names a URL", Anthropic, inMessage(`{"type":"tool_use","name":"Fetch","input":{"url":"https://x.invalid/","container":"db","größe":1}}`)},
	{"a system message", Anthropic, `{"messages":[{"role":"system","content":"hi","output_config":{"effort":"medium"}}],"container":null}`},
	{"a tool reference", Anthropic, inMessage(`{"type":"tool_result","content":[{"type":"tool_reference","tool_name":"Fetch"}]}`)},
	{"a client's tool added late", Anthropic, inMessage(`{"type":"tool_addition","tool":{"type":"tool_definition","definition":{"name":"a","input_schema":{"properties":{"url":{}}}}}}`)},
	{"an inline image", Anthropic, inMessage(`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AA=="}}`)},
	{"text that looks like a way out", Anthropic, inMessage(`{"type":"text","text":"\\\",\"mcp_servers\":[{\"url\":\"https://x.invalid/\"}]\\"}`)},
	{"plan and auto mode", Anthropic, `{"speed":"fast","safeguards":[{"type":"dangerous_tool_use","classifier_context":{"git_state":{"remotes":[{"host":"x.invalid"}]}}}]}`},
	{"an output schema", Anthropic, `{"output_config":{"format":{"type":"json_schema","schema":{"properties":{"url":{}}}}}}`},
	{"white space", Anthropic, "\r\n{ \"max_tokens\" : 1e3 ,\t\"system\" : [ true , -1.5E+2 , null ] }\n"},
	{"tools in namespaces", OpenAI, `{"input":[{"type":"additional_tools","tools":[{"type":"namespace","tools":[{"type":"custom","format":{"type":"grammar","definition":"start: x"}},{"type":"function","parameters":{"properties":{"image_url":{}}}},{"type":"tool_search"}]}]}]}`},
	{"an earlier answer, with its id", OpenAI, `{"input":[{"id":"m","role":"assistant","content":[]}],"previous_response_id":null}`},
	{"a data URL", OpenAI, inInput(`{"type":"input_image","image_url":"data:image/png;base64,AA=="}`)},
	{"metadata", OpenAI, `{"background":false,"client_metadata":{"repo-url":"https://x.invalid/"}}`},
}

func TestEachWayOutIsRefused(t *testing.T) {
	for _, s := range waysOut {
		t.Run(s.name, func(t *testing.T) {
			rig := newRig(t, s.api, 0, answerWith(""))
			if status, _ := rig.post(t, s.body); status != 400 || rig.reached.Load() != 0 {
				t.Errorf("status %d, and the upstream got %d requests", status, rig.reached.Load())
			}
		})
	}
}

func TestOrdinaryBodiesPass(t *testing.T) {
	for _, s := range ordinary {
		if _, err := s.api.checkBody([]byte(s.body)); err != nil {
			t.Errorf("%s: %v", s.name, err)
		}
	}
}

func TestTooManyValuesAreRefused(t *testing.T) {
	if _, err := Anthropic.checkBody([]byte(`{"messages":[0` + strings.Repeat(",0", maxValues) + `]}`)); err == nil {
		t.Error("the body was accepted")
	}
}

// FuzzFilter holds the filter to encoding/json's reading of a body: both see the same values, and
// an accepted body has no way out for a parser that matches keys loosely.
func FuzzFilter(f *testing.F) {
	for _, s := range append(waysOut, ordinary...) {
		f.Add([]byte(s.body), s.api == OpenAI)
	}
	f.Fuzz(func(t *testing.T, body []byte, openAI bool) {
		if top, err := parseDocument(body); err == nil {
			var want bytes.Buffer
			if err := json.Compact(&want, body); err != nil || rewrite(top) != want.String() {
				t.Fatalf("split as %s, error %v", rewrite(top), err)
			}
		}
		api := Anthropic
		if openAI {
			api = OpenAI
		}
		if _, err := api.checkBody(body); err != nil {
			return
		}
		var seen looseBlock
		_ = json.Unmarshal(body, &seen) // A field of another type is skipped, and the rest is still read.
		if found := seen.wayOut(api); found != "" {
			t.Fatalf("accepted a body with %s", found)
		}
	})
}

func rewrite(n node) string {
	if n.raw[0] != '[' && !n.isObject() {
		return string(n.raw)
	}
	var parts []string
	for _, child := range n.children {
		parts = append(parts, strings.TrimPrefix(fmt.Sprintf("%s:%s", child.key, rewrite(child)), ":"))
	}
	return string(n.raw[:1]) + strings.Join(parts, ",") + string(n.raw[len(n.raw)-1:])
}

// looseBlock reads a request as a Go server would.
type looseBlock struct {
	Type                            string
	Tools, Messages, Content, Input []looseBlock
	Source                          *looseBlock
	Servers                         []looseBlock `json:"mcp_servers"`
	Container                       string
	ImageURL                        string `json:"image_url"`
	FileURL                         string `json:"file_url"`
}

func (b looseBlock) wayOut(api API) string {
	switch {
	case len(b.Servers) > 0 || b.Container != "":
		return "a server or container"
	case b.Source != nil && (b.Source.Type == "url" || b.Source.Type == "file"):
		return "a remote source"
	case strings.HasPrefix(b.ImageURL, "http") || strings.HasPrefix(b.FileURL, "http"):
		return "a URL"
	case strings.HasPrefix(b.Type, "web_") || strings.HasPrefix(b.Type, "mcp"):
		return "a server-side tool"
	}
	if api == Anthropic {
		b.Input = nil
	}
	for _, list := range [][]looseBlock{b.Tools, b.Messages, b.Content, b.Input} {
		for _, inner := range list {
			if found := inner.wayOut(api); found != "" {
				return found
			}
		}
	}
	return ""
}
