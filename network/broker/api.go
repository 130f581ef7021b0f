package broker

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// API is a model vendor's protocol.
type API string

// The APIs that a Broker speaks.
const (
	Anthropic API = "anthropic"
	OpenAI    API = "openai"
)

// dialect is all that differs between the APIs, apart from the request body.
type dialect struct {
	defaultBase string
	// billed and free list the paths that are passed on.
	billed, free []string
	// keyHeader is the one place where the key goes.
	keyHeader, keyPrefix string
	// headerPrefixes begin the names of the request headers that choose the API's features.
	headerPrefixes []string
}

func (a API) dialect() (dialect, bool) {
	switch a {
	case Anthropic:
		return dialect{
			defaultBase:    "https://api.anthropic.com",
			billed:         []string{"/v1/messages"},
			free:           []string{"/v1/messages/count_tokens"},
			keyHeader:      "X-Api-Key",
			headerPrefixes: []string{"anthropic-", "x-app", "x-claude-code-"},
		}, true
	case OpenAI:
		return dialect{
			defaultBase: "https://api.openai.com/v1",
			billed:      []string{"/v1/responses", "/v1/responses/compact"},
			keyHeader:   "Authorization", keyPrefix: "Bearer ",
			headerPrefixes: []string{"openai-beta", "originator", "session-id", "thread-id", "x-codex-", "x-openai-"},
		}, true
	}
	return dialect{}, false
}

// ParseBase reads a base URL as the vendors' own variables spell it, with or without /v1. The
// result ends in the version. Its errors never quote the URL, which may hold a secret.
func (a API) ParseBase(base string) (*url.URL, error) {
	if base = strings.TrimSpace(base); base == "" {
		d, _ := a.dialect()
		base = d.defaultBase
	}
	parsed, err := url.Parse(base)
	switch {
	case err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return nil, errors.New("it is not an http:// or https:// URL")
	case parsed.User != nil || parsed.RawQuery != "":
		return nil, errors.New("it must have no password and no query")
	}
	path := strings.TrimRight(parsed.Path, "/")
	// An OpenAI base ends in its version, and a gateway may spell that in its own way.
	if !strings.HasSuffix(path, "/v1") && (a == Anthropic || path == "") {
		path += "/v1"
	}
	return &url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: path}, nil
}

// requestHeader keeps only what is known to choose features, so that no credential, account or
// routing header of the box's choosing goes up.
func (d dialect) requestHeader(incoming http.Header, key string) http.Header {
	header := keepHeaders(incoming, func(name string, _ []string) bool {
		return name == "accept" || name == "user-agent" ||
			hasAnyPrefix(name, d.headerPrefixes...) && !namesAccount(name)
	})
	header.Set("Content-Type", "application/json")
	header.Set(d.keyHeader, d.keyPrefix+key)
	return header
}

// responseHeader keeps what clients use to parse and to back off.
func responseHeader(upstream http.Header, secret []byte) http.Header {
	return keepHeaders(upstream, func(name string, values []string) bool {
		return hasAnyPrefix(name, "content-type", "retry-after", "x-should-retry", "request-id", "x-request-id",
			"anthropic-ratelimit-", "x-ratelimit-", "x-codex-") && (secret == nil || !strings.Contains(strings.Join(values, ""), string(secret)))
	})
}

func keepHeaders(header http.Header, keep func(lowerName string, values []string) bool) http.Header {
	kept := http.Header{}
	for name, values := range header {
		if keep(strings.ToLower(name), values) {
			kept[name] = values
		}
	}
	return kept
}

func namesAccount(header string) bool {
	return slices.ContainsFunc([]string{"key", "token", "auth", "secret", "account", "organization", "workspace", "project"},
		func(word string) bool { return strings.Contains(header, word) })
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
