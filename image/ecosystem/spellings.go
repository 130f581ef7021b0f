package ecosystem

import (
	"encoding/json"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

// textOrTable reads a value that may be spelled either way.
func textOrTable[T any](data []byte, text *string, table *T) error {
	if data[0] == '"' {
		return json.Unmarshal(data, text)
	}
	return json.Unmarshal(data, table)
}

// oneOrMany is a list that may be spelled as its only element.
type oneOrMany[T any] []T

func (m *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]T)(m))
}

// unmarshalTOMLAsJSON reads TOML by way of JSON, whose decoder lets a type have several spellings.
func unmarshalTOMLAsJSON(data []byte, value any) error {
	var document map[string]any
	if err := toml.Unmarshal(data, &document); err != nil {
		return err
	}
	encoded, err := json.Marshal(document)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, value)
}
