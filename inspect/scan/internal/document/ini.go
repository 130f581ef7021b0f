package document

import (
	"iter"
	"strconv"
	"strings"
)

// INI reads the dialects of npm and git: key = value, with sections, subsections, quotes and
// continued lines. Like npm's reader it refuses nothing.
func INI(text []byte) (*Node, error) {
	return dialect{separators: "=", endComments: true}.read(text), nil
}

// withoutComment leaves a value with quotes or escapes whole, since the dialects differ on those.
func withoutComment(value string) string {
	if end := strings.IndexAny(value, "#;"); end >= 0 && !strings.ContainsAny(value, `"'\`) {
		return value[:end]
	}
	return value
}

// Properties reads files where a colon or a space may also follow the key: Java's properties,
// Procfile and .yarnrc.
func Properties(text []byte) (*Node, error) { return dialect{separators: "=: \t"}.read(text), nil }

// PythonINI reads configparser's dialect. Indented lines go on with a value, and become its items.
func PythonINI(text []byte) (*Node, error) {
	return dialect{separators: "=:", indentContinues: true}.read(text), nil
}

type dialect struct {
	separators                   string
	endComments, indentContinues bool
}

func (d dialect) read(text []byte) *Node {
	root := &Node{Line: 1}
	section := root
	for number, raw := range LogicalLines(text) {
		line := strings.TrimSpace(raw)
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		if last := len(section.Children) - 1; d.indentContinues && last >= 0 && raw[0] != line[0] {
			section.Children[last].add("", number).Text = line
			continue
		}
		if header, rest, ok := strings.Cut(line[1:], "]"); ok && line[0] == '[' {
			name, subsection, _ := strings.Cut(header, `"`)
			if section = root.add(strings.TrimSpace(name), number); subsection != "" {
				section = section.add(strings.TrimSuffix(subsection, `"`), number)
			}
			// git allows a key on the line of its section.
			if line = strings.TrimSpace(rest); line == "" {
				continue
			}
		}
		key, value := cutKey(line, d.separators)
		if d.endComments {
			value = withoutComment(value)
		}
		section.add(unquote(key), number).Text = unquote(value)
	}
	return root
}

func cutKey(line, separators string) (key, value string) {
	from := 0
	if line[0] == '"' {
		from = strings.IndexByte(line[1:], '"') + 1
	}
	end := strings.IndexAny(line[from:], separators)
	if end < 0 {
		return line, ""
	}
	return line[:from+end], strings.TrimLeft(line[from+end:], separators)
}

func unquote(value string) string {
	value = strings.TrimSpace(value)
	if unquoted, err := strconv.Unquote(value); err == nil && value[0] == '"' {
		return unquoted
	}
	if last := len(value) - 1; last > 0 && value[0] == '\'' && value[last] == '\'' {
		return value[1:last]
	}
	return value
}

// LogicalLines yields each line with its number. A line that ends in a backslash is joined to the
// next, unless it is a comment. A lone carriage return ends a line too, as it does for npm and pip.
func LogicalLines(text []byte) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		whole := string(text) + "\n"
		if strings.Contains(whole, "\r") {
			whole = strings.ReplaceAll(strings.ReplaceAll(whole, "\r\n", "\n"), "\r", "\n")
		}
		var joined strings.Builder
		first, number := 1, 0
		for line := range strings.SplitSeq(whole, "\n") {
			number++
			if start, continued := strings.CutSuffix(line, `\`); continued && strings.IndexAny(strings.TrimSpace(line), "#;") != 0 {
				joined.WriteString(start)
				continue
			}
			if !yield(first, joined.String()+strings.TrimSuffix(line, `\`)) {
				return
			}
			joined.Reset()
			first = number + 1
		}
	}
}
