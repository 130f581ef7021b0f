package toolbox

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/internal/text"
)

const (
	maxFile      = 16 << 20
	defaultLines = 2000
	maxLine      = 2000
)

// File is the arguments that name a file.
type File struct {
	Named

	Path string `json:"path" jsonschema:"The file's path in the box. A relative one starts at the repository."`
}

type readInput struct {
	File

	Offset int `json:"offset,omitempty" jsonschema:"The first line to show, counted from 1."`
	Limit  int `json:"limit,omitempty"  jsonschema:"How many lines to show: 2000 by default."`
}

func read(ctx context.Context, target Target, in readInput) (Answer, error) {
	data, err := load(ctx, target, in.Path)
	if err != nil {
		return Answer{}, err
	}
	content := string(text.Decode(data))
	if strings.ContainsRune(content, 0) {
		return Answer{}, fault.New(fault.Usage, "%s is not a text file", in.Path).WithHint("look at it with exec")
	}
	first, limit := max(in.Offset, 1), cmp.Or(max(in.Limit, 0), defaultLines)
	var page strings.Builder
	total, shown := 0, 0
	for line := range strings.Lines(content) {
		if total++; total < first || shown == limit || page.Len() > maxOutput {
			continue
		}
		if line = strings.TrimRight(line, "\r\n"); len(line) > maxLine {
			line = fmt.Sprintf("%s[%d bytes left out]", strings.ToValidUTF8(line[:maxLine], ""), len(line)-maxLine)
		}
		fmt.Fprintf(&page, "%d\t%s\n", total, line)
		shown++
	}
	return Answer{Summary: fmt.Sprintf("%d of %d lines, from line %d", shown, total, first), Untrusted: page.String()}, nil
}

// files makes changes one at a time, so that two edits of a file both last.
type files struct {
	mu sync.Mutex
}

type writeInput struct {
	File

	Content string `json:"content" jsonschema:"The whole of the new content."`
}

func (f *files) write(ctx context.Context, target Target, in writeInput) (Answer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return Answer{Summary: fmt.Sprintf("wrote %d bytes", len(in.Content))}, save(ctx, target, in.Path, in.Content)
}

type editInput struct {
	File

	Old string `json:"old"           jsonschema:"The text to replace, without line numbers. It must occur once, unless all is set."`
	New string `json:"new"           jsonschema:"The text to put in its place."`
	All bool   `json:"all,omitempty" jsonschema:"Replace every occurrence."`
}

func (f *files) edit(ctx context.Context, target Target, in editInput) (Answer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	data, err := load(ctx, target, in.Path)
	if err != nil {
		return Answer{}, err
	}
	content := string(data)
	// read shows no carriage returns, so the caller can't be expected to give them.
	if strings.Contains(content, "\r\n") && !strings.Contains(in.Old+in.New, "\r") {
		if old := strings.ReplaceAll(in.Old, "\n", "\r\n"); strings.Contains(content, old) {
			in.Old, in.New = old, strings.ReplaceAll(in.New, "\n", "\r\n")
		}
	}
	count := strings.Count(content, in.Old)
	switch {
	case in.Old == "" || count == 0:
		return Answer{}, fault.New(fault.NotFound, "the old text is not in %s", in.Path).
			WithHint("read the file again and copy the text exactly; edit a file that is not UTF-8 with exec")
	case count > 1 && !in.All:
		return Answer{}, fault.New(fault.Conflict, "the old text is in %s %d times", in.Path, count).
			WithHint("give more of the text around it, or set all")
	case len(content)+count*(len(in.New)-len(in.Old)) > maxFile:
		return Answer{}, tooLarge(in.Path)
	}
	return Answer{Summary: fmt.Sprintf("made %d replacement(s)", count)}, save(ctx, target, in.Path, strings.ReplaceAll(content, in.Old, in.New))
}

func load(ctx context.Context, target Target, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	const script = `[ -f "$1" ] || { printf '%s is missing, or is not a regular file' "$1" >&2; exit 1; }; exec head -c "$2" <"$1"`
	data, err := link.Output(ctx, target, shell(target, script, name, maxFile+1), nil)
	if len(data) > maxFile {
		return nil, tooLarge(name)
	}
	return data, err
}

// save touches the file only once all of the content has arrived, and keeps its mode and its links.
func save(ctx context.Context, target Target, name, content string) error {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	const script = `whole=$(mktemp) && trap 'rm -f "$whole"' EXIT && cat >"$whole" && [ "$(wc -c <"$whole")" -eq "$2" ] &&
mkdir -p -- "$(dirname -- "$1")" && cat "$whole" >"$1"`
	return link.Run(ctx, target, shell(target, script, name, len(content)), strings.NewReader(content), nil)
}

func shell(target Target, script, name string, size int) link.Command {
	return link.Command{Args: []string{"sh", "-c", script, "sh", name, strconv.Itoa(size)}, Dir: target.Dir}
}

func tooLarge(name string) error {
	return fault.New(fault.Limit, "%s is, or would be, larger than %d MiB", name, maxFile>>20).WithHint("work on it with exec")
}
