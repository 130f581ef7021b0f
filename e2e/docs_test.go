package e2e

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cordon/cordon/internal/testenv"
)

var (
	docsBlock = regexp.MustCompile("(?ms)^ *```(sh|console)\n(.*?)^ *```$")
	docsForge = regexp.MustCompile(`(?:https://)?github\.com/[\w.-]+/([\w-]+)\S*`)
	docsLink  = regexp.MustCompile(`\]\(([^):#]+)[)#]`)
	// docsNotRun are commands that need an account, or go on until they are interrupted.
	docsNotRun = regexp.MustCompile(`cordon (agent|port|mcp)\b|--follow|--with-claude|--builder nixpacks`)
	// docsBox finds the boxes that pages use without creating them.
	docsBox = regexp.MustCompile(` (my-box|express)(:| |$)`)
)

// shownCommand is a line of the manual that calls cordon.
type shownCommand struct {
	line string
	// calls holds the arguments of each call, as they are written.
	calls [][]string
}

func manualPages(t *testing.T) map[string]string {
	pages, tree := map[string]string{}, os.DirFS(testenv.Root(t))
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		names, _ := fs.Glob(tree, pattern)
		for _, name := range names {
			text, err := fs.ReadFile(tree, name)
			if err != nil {
				t.Fatal(err)
			}
			pages[name] = string(text)
		}
	}
	if len(pages) == 0 {
		t.Fatal("the manual was not found")
	}
	return pages
}

func shownCommands(t *testing.T, page string) (shown []shownCommand) {
	for _, block := range docsBlock.FindAllStringSubmatch(page, -1) {
		script := block[2]
		if block[1] == "console" {
			script = ""
			for line := range strings.Lines(block[2]) {
				if typed, ok := strings.CutPrefix(line, "$ "); ok {
					script += typed
				}
			}
		}
		parsed, err := syntax.NewParser().Parse(strings.NewReader(script), "")
		if err != nil {
			t.Fatalf("%v in\n%s", err, script)
		}
		for _, statement := range parsed.Stmts {
			if calls := cordonCalls(script, statement); len(calls) > 0 {
				shown = append(shown, shownCommand{line: sourceOf(script, statement), calls: calls})
			}
		}
	}
	return shown
}

func cordonCalls(script string, statement *syntax.Stmt) (calls [][]string) {
	for node := range syntax.Preorder(statement) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 1 && call.Args[0].Lit() == "cordon" {
			var args []string
			for _, word := range call.Args[1:] {
				args = append(args, sourceOf(script, word))
			}
			calls = append(calls, args)
		}
	}
	return calls
}

func sourceOf(script string, node syntax.Node) string {
	return script[node.Pos().Offset():node.End().Offset()]
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	for name, page := range manualPages(t) {
		for _, link := range docsLink.FindAllStringSubmatch(page, -1) {
			if _, err := os.Stat(filepath.Join(testenv.Root(t), path.Dir(name), link[1])); err != nil {
				t.Errorf("%s links to %s, which is not there", name, link[1])
			}
		}
	}
}

// With --help, cordon checks the command and its flags, and does nothing.
func TestTheManualsCommandsParse(t *testing.T) {
	t.Parallel()
	env := testenv.WithoutEngine(t)
	for name, page := range manualPages(t) {
		for _, shown := range shownCommands(t, page) {
			for _, args := range shown.calls {
				if at := slices.Index(args, "--"); at >= 0 {
					args = args[:at]
				}
				if result := env.Cordon(t, append(args, "--help")...); result.Code != 0 {
					t.Errorf("%s shows %s: %s", name, shown.line, result.Stderr)
				}
			}
		}
	}
}

// Each page is followed from its top, in a checkout of examples/countdown. That project also stands
// in for every repository on a forge.
func TestTheManualsCommandsRun(t *testing.T) {
	t.Parallel()
	project := testenv.ReadFiles(t, filepath.Join(testenv.Root(t), "examples", "countdown"))
	for name, page := range manualPages(t) {
		shown := slices.DeleteFunc(shownCommands(t, page), func(c shownCommand) bool { return docsNotRun.MatchString(c.line) })
		// The reference's examples each stand alone, and tell no story that could be followed.
		if len(shown) == 0 || name == "docs/reference.md" {
			continue
		}
		t.Run(path.Base(name), func(t *testing.T) {
			t.Parallel()
			reader := manualReader{
				Env:   testenv.New(t).In(testenv.NewRepo(t, project).Dir),
				forge: testenv.NewGitServer(t), origin: testenv.NewRepo(t, project).Dir, urls: map[string]string{},
			}
			for _, command := range shown {
				reader.follow(t, command)
			}
		})
	}
}

type manualReader struct {
	*testenv.Env

	forge  *testenv.GitServer
	origin string
	urls   map[string]string
}

func (r manualReader) url(t *testing.T, name string) string {
	if r.urls[name] == "" {
		r.urls[name] = r.forge.Link(t, name, r.origin)
	}
	return r.urls[name]
}

func (r manualReader) follow(t *testing.T, shown shownCommand) {
	verb := shown.calls[0][0]
	if used := docsBox.FindStringSubmatch(shown.line); used != nil && !slices.Contains([]string{"create", "open", "report"}, verb) {
		if r.Cordon(t, "inspect", used[1]).Code != 0 {
			r.Create(t, r.url(t, used[1]))
		}
	}
	result := r.Run(t, "bash", "-o", "pipefail", "-c", docsForge.ReplaceAllStringFunc(shown.line, func(url string) string {
		return r.url(t, docsForge.FindStringSubmatch(url)[1])
	}))
	// What runs inside a box was written for another project, so only cordon's own failure counts.
	passesOn := slices.Contains([]string{"exec", "shell", "open", "run"}, verb)
	if result.Code == 125 || result.Code != 0 && !passesOn {
		t.Fatalf("%s\n%s", shown.line, result)
	}
}
