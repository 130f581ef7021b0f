package e2e

import (
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

func TestShellInATerminal(t *testing.T) {
	t.Parallel()
	env := testenv.New(t)
	name := env.Create(t, testenv.ServeRepo(t, testenv.Files{"long": "top line\n" + strings.Repeat("filler\n", 200) + "bottom line\n"}).URL)
	term := env.Terminal(t)
	term.Resize(t, 100, 30)
	term.Line(t, "before=$(stty -g); cordon shell "+name+`; echo "left with $?"`)
	term.Wait(t, "/work/repo$")

	term.Line(t, "stty size")
	term.Wait(t, "30 100")
	term.Line(t, `echo wai''ting; until [ "$(stty size)" = "20 90" ]; do sleep 0.1; done; echo re''sized`)
	term.Wait(t, "waiting") // At a prompt, readline can write the old size back over the new.
	term.Resize(t, 90, 20)
	term.Wait(t, "resized")

	term.Line(t, "clear; less long")
	term.Wait(t, "top line")
	term.Type(t, "G")
	term.Wait(t, "bottom line")
	term.Type(t, "q")
	term.Wait(t, "/work/repo$")

	term.Line(t, "vi note")
	term.Wait(t, "[New")
	term.Type(t, "iwritten in vi")
	term.Press(t, "Escape")
	term.Line(t, ":wq")
	term.Wait(t, "/work/repo$")
	env.Sh(t, name, "cat note").Want(t, 0, "written in vi")

	term.Line(t, "clear; sh -c 'echo a\"\"sleep; exec sleep 600'")
	term.Wait(t, "asleep")
	term.Press(t, "C-c")
	term.Line(t, `printf '\e]52;c;Y2xpcA==\a\e[31mr%sd\e[0m\n' e`)
	term.Wait(t, "red")
	term.Line(t, "exit 7")
	term.Wait(t, "left with 7")
	term.Line(t, `[ "$before" = "$(stty -g)" ] && echo re''stored`)
	term.Wait(t, "restored")
	if received := term.Received(t); strings.Contains(received, "\x1b]52") || !strings.Contains(received, "\x1b[31mred") {
		t.Errorf("the clipboard was written, or colour was lost: %q", received)
	}

	term.Line(t, "clear; cordon destroy "+name+`; echo "first $?"`)
	term.Wait(t, "[y/N]")
	term.Line(t, "")
	term.Wait(t, "first 5")
	term.Line(t, "clear; cordon destroy "+name+`; echo "second $?"`)
	term.Wait(t, "[y/N]")
	term.Line(t, "y")
	term.Wait(t, "second 0")
}
