package scan

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/inspect/scan/internal/conduct"
	"github.com/cordon/cordon/inspect/scan/internal/hidden"
	"github.com/cordon/cordon/inspect/scan/internal/tree"
)

// maxSteps is how many scripts and files are followed from one command.
const maxSteps = 64

// program is what a command or a file does when it runs.
type program struct {
	conduct.Conduct
	// conceals says how it hides its meaning, if it does.
	conceals string
	// opaque says why it could not be judged, if so.
	opaque string
}

// trail follows one hit through the scripts and files that it runs.
type trail struct {
	*scanner
	scripts map[string]string
	network networkUse

	finding traced
	reason  string
	visited []string
}

// judge turns a hit into a finding, as severe as the worst thing on its trail.
func (s *scanner) judge(subject subject, examined examination, hit hit) (traced, bool) {
	t := trail{scanner: s, scripts: examined.scripts, network: hit.rule.network}
	t.finding.Finding = Finding{
		Rule: hit.rule.name, Severity: hit.rule.severity, Trigger: hit.rule.trigger, Path: subject.Path, Line: hit.line,
		Message: strings.Replace(hit.rule.says, "%s", hit.key, 1), Command: hit.text,
	}
	switch hit.reading {
	case asCommand:
		t.command(subject.Path, hit.text, "it")
	case asCode:
		t.follow(subject.Path, inspectText([]byte(hit.text), conduct.OfProgram([]byte(hit.text))), "it")
	case asProgram:
		t.visited = []string{subject.Path}
		t.file(subject.File, "it")
	case asValue:
		if hit.line == 0 {
			t.finding.programs = subject.ID
		}
	}
	if t.reason != "" {
		t.finding.Message += "; " + t.reason
	}
	return t.finding, hit.rule.severity != whenAlarming || t.finding.Severity == Alarm
}

func (t *trail) command(from, command, who string) {
	t.follow(from, inspectText([]byte(command), conduct.OfShell(command)), who)
}

func (t *trail) file(file tree.File, who string) {
	found, ok := t.programs[file]
	if !ok {
		found = inspectFile(&t.reader, file)
		t.programs[file] = found
	}
	t.finding.programs += file.ID
	t.follow(file.Path, found, who)
}

func (t *trail) follow(from string, found program, who string) {
	switch {
	case found.conceals != "":
		t.raise(Alarm, who+" hides something: "+found.conceals)
	case found.Sign != conduct.None:
		t.raise(t.network.severityOf(found.Sign), who+" "+found.Sign.String())
	case found.opaque != "":
		t.raise(Warning, who+" "+found.opaque)
	}
	for _, name := range found.Scripts {
		if script, ok := t.scripts[name]; ok && t.visit("script "+name) {
			t.finding.programs += script
			t.command(t.finding.Path, script, "the script "+name)
		}
	}
	for _, name := range found.Runs {
		if file, ok := locate(t.reader.files, from, name); ok && t.visit(file.Path) {
			t.finding.LeadsTo = append(t.finding.LeadsTo, file.Path)
			t.file(file, file.Path)
		}
	}
}

func (t *trail) visit(step string) bool {
	if slices.Contains(t.visited, step) {
		return false
	}
	if len(t.visited) == maxSteps {
		t.raise(t.network.severityOfUnknown(), "it runs more files than were followed")
		return false
	}
	t.visited = append(t.visited, step)
	return true
}

func (t *trail) raise(severity Severity, reason string) {
	if severity > t.finding.Severity || severity == t.finding.Severity && t.reason == "" {
		t.finding.Severity, t.reason = severity, reason
	}
}

func (use networkUse) severityOf(sign conduct.Sign) Severity {
	switch {
	case sign == conduct.Downloads && use != unexpected:
		return Info
	case sign == conduct.RunsDownload && use == elsewhere:
		return Warning
	}
	return Alarm
}

func (use networkUse) severityOfUnknown() Severity {
	if use == unexpected {
		return Warning
	}
	return Info
}

func inspectText(text []byte, does conduct.Conduct) program {
	found := program{Conduct: does}
	for _, mark := range hidden.Find(text, true) {
		if mark.Weight >= hidden.Odd {
			found.conceals = mark.Message
		}
	}
	return found
}

func inspectFile(reader *reader, file tree.File) program {
	if kindOf(file.Path) == media {
		return program{conceals: "it is run, but named as media"}
	}
	content, err := reader.read(file, true)
	content = decoded(content)
	var found program
	switch {
	case !hidden.IsText(content) && kindOf(file.Path) < code:
		found.opaque = "is a binary"
	case isShellScript(file.Path, content):
		found = inspectText(content, conduct.OfShell(string(content)))
	default:
		found = inspectText(content, conduct.OfProgram(content))
	}
	if err != nil {
		found.opaque = "could not be read whole"
	}
	return found
}

func isShellScript(name string, content []byte) bool {
	if firstLine, _, _ := bytes.Cut(content, []byte("\n")); bytes.HasPrefix(firstLine, []byte("#!")) {
		return bytes.Contains(firstLine, []byte("sh"))
	}
	base := strings.ToLower(path.Base(name))
	return base != "gemfile" && base != "rakefile" &&
		slices.Contains([]string{"", ".sh", ".bash", ".zsh", ".envrc", ".ps1", ".bat", ".cmd"}, path.Ext(base))
}

// locate finds the file that a word names. Tools start in the folder of their file or in one above
// it, such as the parent of .vscode, and a variable in front stands for one of those.
func locate(files *tree.Tree, from, word string) (tree.File, bool) {
	word = strings.ReplaceAll(word, `\`, "/")
	if start, rest, ok := strings.Cut(word, "/"); ok && strings.ContainsAny(start, "$%\x00") {
		word = rest
	}
	if word == "" || path.IsAbs(word) {
		return tree.File{}, false
	}
	for folder := path.Dir(from); ; folder = path.Dir(folder) {
		for _, ending := range []string{"", ".js", ".cjs", ".mjs", ".ts", "/index.js"} {
			if file, ok := files.Follow(path.Join(folder, word+ending)); ok {
				return file, true
			}
		}
		if folder == "." {
			return tree.File{}, false
		}
	}
}
