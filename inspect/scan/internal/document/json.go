package document

import (
	"bytes"

	"github.com/tailscale/hujson"
)

// JSON reads JSON, with comments and trailing commas.
func JSON(text []byte) (*Node, error) {
	root := &Node{Line: 1}
	if len(bytes.TrimSpace(text)) == 0 {
		return root, nil
	}
	if jsonDepthExceeds(text, maxDepth) {
		return nil, errTooDeep
	}
	// The parser wants a line break after a last comment.
	value, err := hujson.Parse(append(text[:len(text):len(text)], '\n'))
	if err != nil {
		return nil, err
	}
	root.fillJSON(value, &Lines{Text: text})
	return root, nil
}

func (n *Node) fillJSON(value hujson.Value, lines *Lines) {
	switch value := value.Value.(type) {
	case hujson.Literal:
		n.Text = jsonText(value)
	case *hujson.Array:
		n.IsList = true
		for _, element := range value.Elements {
			n.add("", lines.At(element.StartOffset)).fillJSON(element, lines)
		}
	case *hujson.Object:
		for _, member := range value.Members {
			name, _ := member.Name.Value.(hujson.Literal)
			n.add(jsonText(name), lines.At(member.Name.StartOffset)).fillJSON(member.Value, lines)
		}
	}
}

func jsonText(literal hujson.Literal) string {
	switch {
	case literal.Kind() == 'n':
		return ""
	case literal.Kind() == '"' && bytes.IndexByte(literal, '\\') < 0:
		return string(literal[1 : len(literal)-1])
	}
	return literal.String()
}

// jsonDepthExceeds guards the parser, which recurses without a limit.
func jsonDepthExceeds(text []byte, limit int) bool {
	depth := 0
	for i := 0; i < len(text) && depth <= limit; i++ {
		switch text[i] {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '/':
			i += commentLength(text[i:]) - 1
		}
	}
	return depth > limit
}

func commentLength(text []byte) int {
	end := "\n"
	if bytes.HasPrefix(text, []byte("/*")) {
		end = "*/"
	}
	_, rest, _ := bytes.Cut(text[min(2, len(text)):], []byte(end))
	return len(text) - len(rest)
}
