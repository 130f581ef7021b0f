package document

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"strings"
)

// XML reads XML. An attribute becomes a child, as an element does.
func XML(text []byte) (*Node, error) {
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.Entity = xml.HTMLEntity
	// What matters here is ASCII in every encoding that a declaration may name.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	root := &Node{Line: 1}
	open, texts := root, [][]byte{nil}
	for {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, err
		}
		last := len(texts) - 1
		switch token := token.(type) {
		case xml.StartElement:
			if last == maxDepth {
				return nil, errTooDeep
			}
			open, texts = open.add(token.Name.Local, line), append(texts, nil)
			for _, attribute := range token.Attr {
				open.add(attribute.Name.Local, line).Text = attribute.Value
			}
		case xml.CharData:
			texts[last] = append(texts[last], token...)
		case xml.EndElement:
			open.Text = strings.TrimSpace(string(texts[last]))
			open, texts = open.Parent, texts[:last]
		}
	}
}
