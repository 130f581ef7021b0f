package termsafe_test

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/termsafe"
)

// filter writes input in pieces of the given size, and returns what Write and then Close let out.
func filter(t *testing.T, input string, size int) (written, closing string) {
	t.Helper()
	var out bytes.Buffer
	f := termsafe.NewFilter(&out)
	for piece := range slices.Chunk([]byte(input), size) {
		if n, err := f.Write(piece); n != len(piece) || err != nil {
			t.Fatalf("Write of %d bytes = %d, %v", len(piece), n, err)
		}
	}
	written = out.String()
	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	return written, out.String()[len(written):]
}

var kept = map[string]string{
	"text":          "héllo 日本語 🙂 \ufffd\ttab\r\n\b\a",
	"colour":        "\x1b[1;38;2;10;20;30m\x1b[4:3mx\x1b[m",
	"movement":      "\x1b[10;20H\x1b[2J\x1b[K\x1b[3A\x1bM\x1b7\x1b8\x1b[2L\x1b[5;20r\x1b[r",
	"an editor":     "\x1b[?1049h\x1b[?1h\x1b=\x1b[?25l\x1b[>4;2m\x1b[>4;m\x1b[?25h\x1b>\x1b[?1l\x1b[?1049l",
	"an agent":      "\x1b[?2004h\x1b[>1u\x1b[?u\x1b[c\x1b[6n\x1b[?2026$p\x1b[?2026h\x1b[?2026l\x1b[<u\x1b[?2004l",
	"line drawing":  "\x1b(0lqk\x1b(B\x0eq\x0f",
	"cursor shapes": "\x1b[5 q\x1b[0 q",
}

var changed = map[string]struct{ in, want string }{
	"clipboard":             {"a\x1b]52;c;eA==\ab", "ab"},
	"clipboard, ST":         {"a\x1b]52;c;eA==\x1b\\b", "ab"},
	"clipboard, C1":         {"a\u009d52;c;eA==\u009cb", "ab"},
	"clipboard, raw C1":     {"\x9d52;c;eA==\x9c", "\ufffd52;c;eA==\ufffd"},
	"clipboard, tmux":       {"\x1bPtmux;\x1b\x1b]52;c;eA==\a\x1b\\b", "b"},
	"control inside":        {"\x1b\x00]52;c;eA==\ab", "b"},
	"overlong ESC":          {"\xc0\x9b]0;x", "\ufffd\ufffd]0;x"},
	"ESC inside a letter":   {"\xe2\x1b]0;x\ab", "\ufffdb"},
	"title with byte 9c":    {"\x1b]0;✳ working\ab", "b"},
	"tmux title":            {"\x1bkname\x1b\\b", "b"},
	"link":                  {"\x1b]8;;http://x.invalid\x1b\\text\x1b]8;;\x1b\\", "text"},
	"title report":          {"\x1b[21t\x1b[20t", ""},
	"setting report":        {"\x1bP$qm\x1b\\\x1bP+q544e\x1b\\\x1b[>q", ""},
	"answerback":            {"\x05\x1bZ", ""},
	"image":                 {"\x1b_Gf=100;eA==\x1b\\", ""},
	"printer":               {"\x1b[5i", ""},
	"window":                {"\x1b[8;1;1t\x1b[?3h", ""},
	"8-bit and other sets":  {"\x1b G\x1b%@", ""},
	"scrollback":            {"\x1b[H\x1b[3J\x1b[03J\x1bc", "\x1b[H\x1b[H\x1b[2J"},
	"huge counts":           {"x\x1b[2000000000b\x1b[99999L", "x"},
	"endless sequence":      {"\x1b[" + strings.Repeat("1;", 500) + "mb", "b"},
	"a list of modes":       {"\x1b[?1000;1001;1006h", "\x1b[?1000h\x1b[?1006h"},
	"the shell's key modes": {"\x1b[<5u\x1b[=31u", ""},
	"C1 colour":             {"\u009b31m", "\x1b[31m"},
	"cancelled":             {"\x1b[3\x181m", "1m"},
}

func TestFilterKeepsWhatProgramsNeed(t *testing.T) {
	for name, input := range kept {
		for _, size := range []int{1, 2, len(input)} {
			if written, closing := filter(t, input, size); written != input || closing != "" {
				t.Errorf("%s, in pieces of %d: got %q, then %q", name, size, written, closing)
			}
		}
	}
}

func TestFilterDropsTheRest(t *testing.T) {
	for name, c := range changed {
		for _, size := range []int{1, 2, len(c.in)} {
			if written, _ := filter(t, c.in, size); written != c.want {
				t.Errorf("%s, in pieces of %d: got %q, want %q", name, size, written, c.want)
			}
		}
	}
}

func TestCloseUndoesWhatWasLeftOn(t *testing.T) {
	for input, want := range map[string]string{
		"\x1b[8m":                      "\x1b[0m",
		"\x1b[8m\x1b7\x1b[m\x1b8":      "\x1b[0m",
		"\x1b[?25l\x1b[?1003h":         "\x1b[?25h\x1b[?1003l",
		"\x1b[>1u\x1b[?1049h\x1b[>3u":  "\x1b[<u\x1b[?1049l\x1b[<u",
		"\x1b[2;5r":                    "\x1b7\x1b[r\x1b8",
		"\x1b)0\x0e\x1b=\x1b[4h":       "\x1b>\x1b[4l\x0f\x1b)B",
		"\x1b[?2004h\x1b[?2004l\x1b]0": "",
		"\xe6\x97":                     "\ufffd",
	} {
		if _, closing := filter(t, input, len(input)); closing != want {
			t.Errorf("after %q, Close wrote %q, want %q", input, closing, want)
		}
	}
}

// harmless states the allowlist's outline a second time, as a grammar.
var harmless = regexp.MustCompile(`\x1b(?:[78=>DEM]|[()][0B]|\[(?:[0-9;:]*(?:[@A-MPSTXZ` + "`" +
	`abd-fmrsu]| q)|4[hl]|>?0*c|\??[56]n|1[468]t|\?[0-9]+(?:[hl]|\$p)|[?<=>][0-9;:]*u|>4;?[012]?m))|[\a\x08\t-\x0f]`)

func FuzzFilter(f *testing.F) {
	for _, input := range kept {
		f.Add(input, uint8(0))
	}
	for _, c := range changed {
		f.Add(c.in, uint8(2))
	}
	f.Fuzz(func(t *testing.T, input string, size uint8) {
		written, closing := filter(t, input, len(input)+1)
		if split, splitClosing := filter(t, input, int(size)+1); split != written || splitClosing != closing {
			t.Fatalf("whole gives %q, but split gives %q", written+closing, split+splitClosing)
		}
		out := written + closing
		if !utf8.ValidString(out) || strings.ContainsFunc(harmless.ReplaceAllString(out, ""), unicode.IsControl) {
			t.Fatalf("let out %q", out)
		}
		if again, left := filter(t, out, len(out)+1); again != out || left != "" {
			t.Fatalf("%q is filtered again to %q, and leaves %q to undo", out, again, left)
		}
		line := termsafe.Line(input)
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) }) {
			t.Fatalf("Line let out %q", line)
		}
	})
}

func BenchmarkFilter(b *testing.B) {
	for name, line := range map[string]string{
		"plain":  "ok  \tgithub.com/example/project/internal/parser\t0.012s\r\n",
		"colour": "\x1b[32m✓\x1b[39m \x1b[2mparses an empty document\x1b[22m \x1b[90m(3 ms)\x1b[0m\r\n",
	} {
		b.Run(name, func(b *testing.B) {
			input, f := bytes.Repeat([]byte(line), 500), termsafe.NewFilter(io.Discard)
			b.SetBytes(int64(len(input)))
			for b.Loop() {
				if _, err := f.Write(input); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
