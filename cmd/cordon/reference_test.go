package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

var updateReference = flag.Bool("update", false, "write docs/reference.md anew")

const referenceFile = "../../docs/reference.md"

const referenceIntro = `# Command reference

<!-- make docs writes this page from the commands' own help. -->

BOX is a name or an id prefix. It may be left out when the current directory has a box. Results go to
stdout and progress to stderr. Flags beat variables, which beat the profile, which beats config.toml.

## Exit codes

- 0: Done.
- 1: Failed. With DEPS_FAILED the box is up and usable, without its dependencies.
- 2: Bad usage or settings.
- 3: No such box, repository, ref or profile.
- 4: Authentication or permission.
- 5: A conflict: the name is taken, a lock is held, or work would be lost.
- 6: A gate refused.
- 7: Findings at or above ` + "`--fail-on`" + `.

exec, shell, run, open and agent exit with the command's own code: 128+N for a signal, 124 on a
timeout, 126 or 127 if it cannot run, and 125 if cordon itself failed or refused.

## Flags of every command
`

func TestReferenceIsCurrent(t *testing.T) {
	parser, err := newParser(&globalFlags{}, commands)
	if err != nil {
		t.Fatal(err)
	}
	want := renderReference(parser.Model.Node)
	if *updateReference {
		if err := os.WriteFile(referenceFile, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(referenceFile); err != nil || string(got) != want {
		t.Errorf("docs/reference.md is not current (%v): run make docs", err)
	}
}

// referencePage is Markdown with no tables, because the man page is made from it too.
type referencePage struct {
	strings.Builder

	// listedUnder maps a group's list of flags to the first command that had it.
	listedUnder map[string]string
}

func renderReference(root *kong.Node) string {
	page := &referencePage{listedUnder: map[string]string{}}
	page.WriteString(referenceIntro)
	page.flags(root)
	group := ""
	for _, node := range root.Children {
		if !node.Hidden && node.Group.Title != group {
			group = node.Group.Title
			fmt.Fprintf(page, "\n## %s\n", group)
		}
		page.command(node)
	}
	return page.String()
}

func (p *referencePage) command(node *kong.Node) {
	if node.Hidden {
		return
	}
	fmt.Fprintf(p, "\n### cordon %s\n\n%s", commandPath(node), escapeMarkdown(node.Help))
	for _, alias := range node.Aliases {
		fmt.Fprintf(p, " Also `%s`.", alias)
	}
	fmt.Fprintf(p, "\n\n```text\n%s\n```\n", synopsis(node))
	if len(node.Positional) > 0 {
		p.WriteString("\n")
	}
	for _, argument := range node.Positional {
		fmt.Fprintf(p, "- `%s`: %s\n", strings.ToUpper(argument.Name), escapeMarkdown(argument.Help))
	}
	p.flags(node)
	p.detail(node.Detail)
	for _, child := range node.Children {
		p.command(child)
	}
}

func commandPath(node *kong.Node) string {
	if node.Parent.Parent == nil {
		return node.Name
	}
	return commandPath(node.Parent) + " " + node.Name
}

func synopsis(node *kong.Node) string {
	words := []string{"cordon", commandPath(node)}
	if len(node.Children) > 0 {
		words = append(words, "COMMAND")
	}
	for _, argument := range node.Positional {
		words = append(words, strings.NewReplacer("<", "", ">", "", " ...", "...").Replace(strings.ToUpper(argument.Summary())))
	}
	if len(node.Flags) > 0 {
		words = append(words, "[FLAGS]")
	}
	if _, ok := node.Target.Addr().Interface().(interface{ setTrailing(args []string) }); ok {
		words = append(words, "[-- ARGS...]")
	}
	return strings.Join(words, " ")
}

// flags lists a node's flags by group. A group that another command has listed is only named.
func (p *referencePage) flags(node *kong.Node) {
	titles, lists := []string{""}, map[string]string{}
	for _, each := range node.Flags {
		title := ""
		if each.Group != nil {
			title = each.Group.Title
		}
		if !slices.Contains(titles, title) {
			titles = append(titles, title)
		}
		if !each.Hidden {
			lists[title] += describeFlag(each)
		}
	}
	for _, title := range titles {
		list := lists[title]
		switch first, listed := p.listedUnder[list]; {
		case list == "":
		case title == "":
			fmt.Fprintf(p, "\n%s", list)
		case listed:
			fmt.Fprintf(p, "\n%s flags: as for `%s`.\n", title, first)
		default:
			p.listedUnder[list] = commandPath(node)
			fmt.Fprintf(p, "\n%s flags:\n\n%s", title, list)
		}
	}
}

func describeFlag(each *kong.Flag) string {
	text := fmt.Sprintf("- `%s`: %s", each.String(), escapeMarkdown(each.Help))
	if each.Default != "" {
		text += fmt.Sprintf(" Default: `%s`.", each.Default)
	}
	if len(each.Envs) > 0 {
		text += fmt.Sprintf(" Variable: `%s`.", strings.Join(each.Envs, "` or `"))
	}
	return text + "\n"
}

// detail fences the indented paragraphs, which are commands.
func (p *referencePage) detail(text string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		if indented, ok := strings.CutPrefix(paragraph, "  "); ok {
			fmt.Fprintf(p, "\n```sh\n%s\n```\n", strings.ReplaceAll(indented, "\n  ", "\n"))
		} else if paragraph != "" {
			fmt.Fprintf(p, "\n%s\n", escapeMarkdown(paragraph))
		}
	}
}

func escapeMarkdown(text string) string {
	return strings.NewReplacer("*", `\*`, "<", `\<`).Replace(text)
}
