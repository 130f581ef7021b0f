package scan

import (
	"hash/maphash"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/inspect/scan/internal/conduct"
	"github.com/cordon/cordon/inspect/scan/internal/tree"
)

// maxSteps is how many scripts and files are followed from one command.
const maxSteps = 64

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
		t.command(hit.text, "it")
	case asCode:
		code := []byte(hit.text)
		t.take(step{subject.File, hit.text}, "it", func() program { return inspectText(code, conduct.OfProgram(code)) })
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

// step is a command in a file, or with no command the file itself.
type step struct {
	file    tree.File
	command string
}

// take reads a step once, however many trails pass through it.
func (t *trail) take(step step, who string, inspect func() program) {
	found, ok := t.programs[step]
	if !ok {
		found = inspect()
		t.programs[step] = found
	}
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
			t.finding.programs += strconv.FormatUint(maphash.String(t.seed, script), 16)
			t.command(script, "the script "+name)
		}
	}
	for _, file := range t.leadsOf(step, found) {
		if t.visit(file.Path) {
			t.finding.LeadsTo = append(t.finding.LeadsTo, file.Path)
			t.file(file, file.Path)
		}
	}
}

func (t *trail) command(command, who string) {
	t.take(step{tree.File{Path: t.finding.Path}, command}, who, func() program { return inspectText([]byte(command), conduct.OfShell(command)) })
}

func (t *trail) file(file tree.File, who string) {
	t.finding.programs += file.ID
	t.take(step{file: file}, who, func() program { return inspectFile(&t.reader, file) })
}

// leadsOf finds the files that a step runs, up to one more than any trail follows.
func (s *scanner) leadsOf(step step, found program) []tree.File {
	leads, ok := s.leads[step]
	if ok {
		return leads
	}
	for _, name := range found.Runs {
		if file, ok := locate(s.reader.files, step.file.Path, name); ok && len(leads) <= maxSteps && !slices.Contains(leads, file) {
			leads = append(leads, file)
		}
	}
	s.leads[step] = leads
	return leads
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
