package document

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// JSON reads JSON, with comments and trailing commas. The tree's strings share one copy of the text.
//
// Lockfiles are most of what a scan parses while create waits, so this builds the tree in one pass.
// A fuzz test holds it to what a library reads.
func JSON(text []byte) (*Node, error) {
	r := jsonReader{text: string(text), line: 1}
	root := &Node{Line: 1}
	if r.peek(); r.at < len(r.text) {
		r.value(root, 0)
	}
	if r.peek(); r.at < len(r.text) {
		r.unexpected()
	}
	return root, r.err
}

type jsonReader struct {
	text     string
	at, line int
	err      error

	// spare nodes are allocated many at a time, and open holds the children of unfinished nodes.
	spare []Node
	open  []*Node
}

// fail keeps the first error, and moves to the end so that every loop stops.
func (r *jsonReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.at = len(r.text)
}

func (r *jsonReader) unexpected() {
	r.fail(fmt.Errorf("line %d is malformed at %.20q", r.line, r.text[r.at:]))
}

// peek skips blanks and comments. It returns the next byte, or 0 at the end.
func (r *jsonReader) peek() byte {
	for r.at < len(r.text) {
		switch next := r.text[r.at]; next {
		case ' ', '\t', '\r':
			r.at++
			for strings.HasPrefix(r.text[r.at:], "    ") {
				r.at += 4
			}
		case '\n':
			r.at++
			r.line++
		case '/':
			r.comment()
		default:
			return next
		}
	}
	return 0
}

func (r *jsonReader) comment() {
	if rest, ok := strings.CutPrefix(r.text[r.at:], "/*"); ok {
		if body, _, closed := strings.Cut(rest, "*/"); closed {
			r.at += len("/*") + len(body) + len("*/")
			r.line += strings.Count(body, "\n")
			return
		}
	}
	// Tools disagree on whether the other line breaks end a comment, so one could hide a key.
	line, _, _ := strings.Cut(r.text[r.at:], "\n")
	if !strings.HasPrefix(line, "//") || strings.ContainsAny(strings.TrimRight(line, "\r"), "\r\u2028\u2029") {
		r.unexpected()
		return
	}
	r.at += len(line)
}

func (r *jsonReader) skip(wanted byte) bool {
	found := r.peek() == wanted
	if found {
		r.at++
	}
	return found
}

func (r *jsonReader) value(n *Node, depth int) {
	switch r.peek() {
	case '"':
		n.Text = r.quoted()
	case '{':
		r.children(n, '}', depth+1)
	case '[':
		n.IsList = true
		r.children(n, ']', depth+1)
	default:
		n.Text = r.bare()
	}
}

func (r *jsonReader) children(n *Node, closer byte, depth int) {
	if r.at++; depth > maxDepth {
		r.fail(errTooDeep)
	}
	first := len(r.open)
	for r.err == nil && !r.skip(closer) {
		if len(r.spare) == 0 {
			r.spare = make([]Node, min(256, 1+len(r.text)/32))
		}
		child := &r.spare[0]
		child.Line, child.Parent, child.index = r.line, n, len(r.open)-first
		r.spare, r.open = r.spare[1:], append(r.open, child)
		if !n.IsList {
			if child.Key = r.quoted(); !r.skip(':') {
				r.unexpected()
			}
		}
		if r.value(child, depth); !r.skip(',') && r.peek() != closer {
			r.unexpected()
		}
	}
	n.Children, r.open = slices.Clone(r.open[first:]), r.open[:first]
}

func (r *jsonReader) quoted() string {
	rest := r.text[r.at:]
	if !strings.HasPrefix(rest, `"`) {
		r.unexpected()
		return ""
	}
	end, escaped := 1, false
	for ; end < len(rest) && rest[end] != '"' && rest[end] >= ' '; end++ {
		if rest[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	if end >= len(rest) || rest[end] != '"' {
		r.unexpected()
		return ""
	}
	if !escaped {
		r.at += end + 1
		return rest[1:end]
	}
	var text string
	if json.Unmarshal([]byte(rest[:end+1]), &text) != nil {
		r.unexpected()
		return ""
	}
	r.at += end + 1
	return text
}

// bare reads a number, true, false or null. The text of null is empty.
func (r *jsonReader) bare() string {
	rest := r.text[r.at:]
	word := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789+-.Eaeflnrstu"))]
	if word != "true" && !json.Valid([]byte(word)) {
		r.unexpected()
		return ""
	}
	r.at += len(word)
	return strings.TrimPrefix(word, "null")
}
