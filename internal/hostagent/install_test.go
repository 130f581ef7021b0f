package hostagent

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/testenv"
)

func newHome(t *testing.T, files testenv.Files) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for _, variable := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"} {
		t.Setenv(variable, "")
	}
	files.Write(t, home)
	return home
}

func must(t *testing.T, edit func() ([]Change, error)) (actions string) {
	t.Helper()
	changes, err := edit()
	if err != nil {
		t.Fatal(err)
	}
	for _, change := range changes {
		actions += change.Action + " "
	}
	return actions
}

const usersHooks = `{
    "model": "opus",
    "hooks": {
        "Stop": [],
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "audit <&0"}]} ]
    },
    "big": 12345678901234567890
}`

func TestInstallIsIdempotentAndUninstallRestoresEveryByte(t *testing.T) {
	for name, test := range map[string]struct {
		agent Agent
		files testenv.Files
	}{
		"claude, new":   {Claude, testenv.Files{}},
		"codex, new":    {Codex, testenv.Files{}},
		"opencode, new": {Opencode, testenv.Files{".config/opencode/opencode.json": "{ /* mine */ }"}},
		"claude, in use": {Claude, testenv.Files{
			".claude/settings.json": usersHooks, ".claude/skills/mine/SKILL.md": "mine",
			".claude.json": `{"projects":{"/a":{"mcpServers":{"cordon":{}}}},"mcpServers":{"other":{"command":"x"}}}`,
		}},
		"claude, CRLF":              {Claude, testenv.Files{".claude/settings.json": strings.ReplaceAll(usersHooks, "\n", "\r\n")}},
		"codex, in use":             {Codex, testenv.Files{".codex/hooks.json": usersHooks, ".codex/config.toml": "# mine\nmodel = 'x'\n[mcp_servers.other]\ncommand = 'x'\n"}},
		"codex, no last line break": {Codex, testenv.Files{".codex/config.toml": "model = 'x'"}},
	} {
		t.Run(name, func(t *testing.T) {
			home := newHome(t, test.files)
			installation := Installation{Agent: test.agent, Cordon: `/old "place"/it's/cordon`}
			must(t, installation.Install)
			installation.Cordon = "/opt/cordon"
			must(t, installation.Install)
			if actions := must(t, installation.Install); strings.ReplaceAll(actions, "unchanged ", "") != "" {
				t.Errorf("a repeated install: %s", actions)
			}
			for path, content := range testenv.ReadFiles(t, home) {
				if content == test.files[path] {
					continue
				}
				if strings.HasSuffix(path, ".json") && !json.Valid([]byte(content)) || strings.Contains(content, "/old") ||
					!strings.HasSuffix(path, ".md") && !strings.Contains(content, "/opt/cordon") {
					t.Errorf("%s:\n%s", path, content)
				}
			}
			must(t, installation.Uninstall)
			if left := testenv.ReadFiles(t, home); !maps.Equal(left, test.files) {
				t.Errorf("left %q", left)
			}
			if actions := must(t, installation.Uninstall); strings.ReplaceAll(actions, "unchanged ", "") != "" {
				t.Errorf("a repeated uninstall: %s", actions)
			}
		})
	}
}

func TestUninstallKeepsWhatWasAddedLater(t *testing.T) {
	home := newHome(t, nil)
	installation := Installation{Agent: Codex, Cordon: "/opt/cordon"}
	must(t, installation.Install)
	files := testenv.ReadFiles(t, home)
	files[".codex/config.toml"] += "more = [\n  1,\n]\n[mcp_servers.cordon.env]\nA = '1'\n# trusted\n[projects.'/a']\ntrust_level = 'trusted'\n"
	files[".codex/hooks.json"] = strings.Replace(files[".codex/hooks.json"], `"hooks": [`, `"hooks": [{"command": "mine"} ,`, 1)
	files.Write(t, home)
	must(t, installation.Uninstall)

	left := testenv.ReadFiles(t, home)
	hooks := strings.Join(strings.Fields(left[".codex/hooks.json"]), "")
	if left[".codex/config.toml"] != "# trusted\n[projects.'/a']\ntrust_level = 'trusted'\n" ||
		hooks != `{"hooks":{"PreToolUse":[{"matcher":"Bash","hooks":[{"command":"mine"}]}]}}` {
		t.Errorf("left %q", left)
	}
}

func TestTheServerLeavesValidTOML(t *testing.T) {
	for content, want := range map[string]string{
		"a = 1\n\n[mcp_servers.cordon]\nb = 2\n[mcp_servers.cordon.env]\nC = '3'\n": "a = 1\n",
		"a = 1\r\n\r\n[mcp_servers.cordon]\r\nb = 2\r\n":                            "a = 1\r\n",
		"a = 1\r\n\r\n[mcp_servers.cordon]\r\nb = 2\r\n[c]\r\n":                     "a = 1\r\n[c]\r\n",
	} {
		if got, err := (tomlServer{}).removeFrom([]byte(content)); err != nil || string(got) != want {
			t.Errorf("%q became %q, %v", content, got, err)
		}
	}
}

func TestAFileThatCannotBeEditedStopsEverything(t *testing.T) {
	for _, test := range []struct {
		agent         Agent
		path, content string
		code          fault.Code
	}{
		{Claude, ".claude.json", `{"a": `, fault.Usage},
		{Claude, ".claude/settings.json", `{"hooks": []}`, fault.Usage},
		{Claude, ".claude/skills/cordon/SKILL.md", "mine", fault.Conflict},
		{Codex, ".codex/config.toml", "mcp_servers = {}", fault.Usage},
	} {
		files := testenv.Files{test.path: test.content}
		home := newHome(t, files)
		_, err := Installation{Agent: test.agent, Cordon: "/opt/cordon"}.Install()
		if !fault.Is(err, test.code) || !strings.Contains(err.Error(), test.path) || !maps.Equal(testenv.ReadFiles(t, home), files) {
			t.Errorf("%s: %v", test.path, err)
		}
	}
}

func TestLinkedSettingsStayLinked(t *testing.T) {
	home := newHome(t, testenv.Files{"dotfiles/claude.json": "\uFEFF{}"})
	link := filepath.Join(home, ".claude.json")
	if err := os.Symlink("dotfiles/claude.json", link); err != nil {
		t.Fatal(err)
	}
	installation := Installation{Agent: Claude, Cordon: "/opt/cordon"}
	for _, step := range []struct {
		edit      func() ([]Change, error)
		hasServer bool
	}{{installation.Install, true}, {installation.Uninstall, false}} {
		must(t, step.edit)
		content, err := os.ReadFile(link)
		if err != nil || !isLink(link) || !json.Valid(content) || strings.Contains(string(content), "cordon") != step.hasServer {
			t.Errorf("%q, %v", content, err)
		}
	}
}
