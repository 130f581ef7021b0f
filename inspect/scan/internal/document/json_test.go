package document

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tailscale/hujson"
)

func fillFromLibrary(n *Node, value hujson.Value, lines *Lines) {
	switch value := value.Value.(type) {
	case hujson.Literal:
		if value.Kind() != 'n' {
			n.Text = value.String()
		}
	case *hujson.Array:
		n.IsList = true
		for _, element := range value.Elements {
			fillFromLibrary(n.add("", lines.At(element.StartOffset)), element, lines)
		}
	case *hujson.Object:
		for _, member := range value.Members {
			name, _ := member.Name.Value.(hujson.Literal)
			fillFromLibrary(n.add(name.String(), lines.At(member.Name.StartOffset)), member.Value, lines)
		}
	}
}

// FuzzJSON holds that JSON accepts what hujson accepts, and finds the same in it.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		"// a\r\n{\"a\": [1, -2.5e3, null, false,], /* b\n*/ \"\\u0061\": {\"\": \"\\\"\\\\\"},\n} // c",
		`[,]`, `{"a"}`, `{"a":1 "b":2}`, "[\"a\nb\"]", `"\x"`, `[01]`, `[] []`, `/*/`, `{"a":`, "1\x00", `[[],{}]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, err := JSON(text)
		oddBreak := bytes.ContainsAny(bytes.ReplaceAll(text, []byte("\r\n"), nil), "\r\u2028\u2029")
		if len(text) > maxDepth || !utf8.Valid(text) || oddBreak {
			return
		}
		parsed, libraryErr := hujson.Parse(append(bytes.Clone(text), '\n'))
		_, onlyComments := hujson.Parse(append(bytes.Clone(text), "\nnull"...))
		if libraryErr != nil && onlyComments == nil {
			return
		}
		want := &Node{Line: 1}
		fillFromLibrary(want, parsed, &Lines{Text: text})
		if (err == nil) != (libraryErr == nil) || err == nil && !reflect.DeepEqual(shape(got), shape(want)) {
			t.Errorf("%q gave %v, %v; want %v, %v", text, shape(got), err, shape(want), libraryErr)
		}
	})
}

// shape lists a tree's nodes in order, without their links.
func shape(n *Node) []Node {
	nodes := []Node{{Key: n.Path(), Text: n.Text, Line: n.Line, IsList: n.IsList, index: n.index}}
	for _, child := range n.Children {
		nodes = append(nodes, shape(child)...)
	}
	return nodes
}

func TestJSONRefusesWhatCouldHideAKey(t *testing.T) {
	for _, text := range []string{
		"{ // a\r\"runOn\": \"folderOpen\"\n}", "{ // a\u2028\"runOn\": \"folderOpen\"\n}",
		strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1),
	} {
		if _, err := JSON([]byte(text)); err == nil {
			t.Errorf("%q was read", text)
		}
	}
}
