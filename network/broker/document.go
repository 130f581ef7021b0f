package broker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

// Limits on a body's shape, far above what a full context window holds.
const (
	maxDepth  = 200
	maxValues = 500_000
)

// node is a JSON value that keeps what decoding would lose: repeated keys and their spelling.
// It points into the body, so long texts are never copied.
type node struct {
	// key is the node's name in its object, quotes and all.
	key      []byte
	raw      []byte
	children []node
}

func (n node) isObject() bool { return bytes.HasPrefix(n.raw, []byte("{")) }
func (n node) isNull() bool   { return string(n.raw) == "null" }

// unquote decodes a JSON string. Any other value is returned as it was written.
func unquote(raw []byte) string {
	if len(raw) >= 2 && raw[0] == '"' && bytes.IndexByte(raw, '\\') < 0 {
		return string(raw[1 : len(raw)-1])
	}
	text := string(raw)
	_ = json.Unmarshal(raw, &text)
	return text
}

func parseDocument(body []byte) (node, error) {
	if !utf8.Valid(body) || !json.Valid(body) {
		return node{}, errors.New("the body is not JSON in UTF-8")
	}
	return (&splitter{rest: body}).value(0)
}

// splitter finds the bounds of values in a text that is known to be valid JSON.
type splitter struct {
	rest   []byte
	values int
}

func (s *splitter) value(depth int) (node, error) {
	if s.values++; s.values > maxValues || depth > maxDepth {
		return node{}, fmt.Errorf("the body has more than %d values or %d levels", maxValues, maxDepth)
	}
	s.skipSeparators()
	start := s.rest
	var n node
	switch opener := start[0]; opener {
	case '"':
		s.quoted()
	case '{', '[':
		s.rest = s.rest[1:]
		for s.skipSeparators(); s.rest[0] != '}' && s.rest[0] != ']'; s.skipSeparators() {
			var key []byte
			if opener == '{' {
				key = s.quoted()
			}
			child, err := s.value(depth + 1)
			if err != nil {
				return node{}, err
			}
			child.key = key
			n.children = append(n.children, child)
		}
		s.rest = s.rest[1:]
	default:
		s.rest = bytes.TrimLeft(s.rest, "+-.0123456789Eaeflnrstu")
	}
	n.raw = start[:len(start)-len(s.rest)]
	return n, nil
}

func (s *splitter) skipSeparators() { s.rest = bytes.TrimLeft(s.rest, " \t\r\n,:") }

// quoted takes a string. It ends at the first quote that follows an even number of backslashes.
func (s *splitter) quoted() []byte {
	for end := 1; ; {
		end += bytes.IndexByte(s.rest[end:], '"') + 1
		before := s.rest[:end-1]
		if (len(before)-len(bytes.TrimRight(before, `\`)))%2 == 0 {
			taken := s.rest[:end]
			s.rest = s.rest[end:]
			return taken
		}
	}
}
