package termsafe_test

import (
	"testing"

	"github.com/cordon/cordon/internal/termsafe"
)

func TestLineAndText(t *testing.T) {
	for _, c := range []struct{ in, line, text string }{
		{`plain "é" 日本語 \ 🙂`, `plain "é" 日本語 \ 🙂`, `plain "é" 日本語 \ 🙂`},
		{"a\n\tb\r", `a\n\tb\r`, "a\n\tb\\r"},
		{"\x1b]52;c;eA==\a", `\x1b]52;c;eA==\a`, `\x1b]52;c;eA==\a`},
		{"\x9b\u009b\x7f\x00", `\x9b\u009b\x7f\x00`, `\x9b\u009b\x7f\x00`},
		{"gpj.\u202eexe\u2066", `gpj.\u202eexe\u2066`, `gpj.\u202eexe\u2066`},
		{"\u200b\ufe0f\u3164\U000e0041\u2028", `\u200b\ufe0f\u3164\U000e0041\u2028`, `\u200b\ufe0f\u3164\U000e0041\u2028`},
	} {
		if got := termsafe.Line(c.in); got != c.line {
			t.Errorf("Line(%q) = %q, want %q", c.in, got, c.line)
		}
		if got := termsafe.Text(c.in); got != c.text {
			t.Errorf("Text(%q) = %q, want %q", c.in, got, c.text)
		}
	}
}
