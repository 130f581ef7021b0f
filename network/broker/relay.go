package broker

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strings"
)

// upstreamRequest is built afresh: of the incoming one, only the checked path and body are used,
// with the headers that the dialect keeps.
func (b *Broker) upstreamRequest(r *http.Request, body []byte) *http.Request {
	target := *b.base
	target.Path += strings.TrimPrefix(r.URL.Path, "/v1")
	target.RawQuery = r.URL.RawQuery
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request := &http.Request{
		Method:        http.MethodPost,
		URL:           &target,
		Header:        b.dialect.requestHeader(r.Header, b.config.Key),
		GetBody:       open,
		ContentLength: int64(len(body)),
	}
	request.Body, _ = open()
	return request.WithContext(r.Context())
}

// relay streams the upstream's answer to w. It follows no redirect, which would move the key.
func (b *Broker) relay(w http.ResponseWriter, request *http.Request, meter *meter) *refusal {
	trace := &httptrace.ClientTrace{WroteHeaders: func() { meter.sent.Store(true) }}
	response, err := b.transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if errors.Is(err, context.Canceled) {
		return callerLeft()
	} else if err != nil {
		return refuse(http.StatusBadGateway, "%s did not answer: %v", b.base.Host, err)
	}
	defer func() { _ = response.Body.Close() }()
	meter.begin(response)
	switch {
	case response.StatusCode/100 == 3:
		return refuse(http.StatusFailedDependency, "%s answered with a redirect: set the base URL to where it leads", b.base.Host)
	case response.Header.Get("Content-Encoding") != "":
		return refuse(http.StatusFailedDependency, "%s answered in an encoding that was not asked for", b.base.Host)
	}

	out := &redactor{out: w}
	if len(b.config.Key) >= shortestRandomKey || response.StatusCode >= http.StatusBadRequest {
		out.secret = []byte(b.config.Key)
	}
	maps.Copy(w.Header(), responseHeader(response.Header, out.secret))
	w.WriteHeader(response.StatusCode)
	if _, err := io.Copy(io.MultiWriter(meter, out), response.Body); err != nil {
		// A clean end would pass half an answer off as a whole one.
		panic(http.ErrAbortHandler)
	}
	out.finish()
	return nil
}

const (
	redacted = "[key]"
	// A shorter key may be a word, as local servers take. Blanking it in an answer would spoil the
	// model's code, so it is blanked in errors only.
	shortestRandomKey = 16
)

// redactor keeps an upstream that echoes the key from handing it to the box. It flushes each
// write, holding back only a tail that could be the start of the key; an event never ends in one.
type redactor struct {
	// secret is nil when there is nothing to blank.
	secret []byte
	out    http.ResponseWriter
	held   []byte
}

func (r *redactor) Write(p []byte) (int, error) {
	clean, ready := p, len(p)
	if r.secret != nil {
		clean = bytes.ReplaceAll(append(r.held, p...), r.secret, []byte(redacted))
		ready = max(0, len(clean)-len(r.secret)+1)
		for !bytes.HasPrefix(r.secret, clean[ready:]) {
			ready++
		}
		r.held = clean[ready:]
	}
	if _, err := r.out.Write(clean[:ready]); err != nil {
		return 0, err
	}
	return len(p), http.NewResponseController(r.out).Flush()
}

func (r *redactor) finish() {
	_, _ = r.out.Write(r.held) // The caller may have left; there is nothing more to send it.
}
