package main

import (
	"strings"
	"testing"
)

func TestComplete(t *testing.T) {
	parser, err := newParser(&globalFlags{}, commands)
	if err != nil {
		t.Fatal(err)
	}
	boxes := func() []candidate { return []candidate{{word: "api"}, {word: "web"}} }
	for typed, want := range map[string]string{
		"des":                    "destroy",
		"__":                     "",
		"--json she":             "shell",
		"exec ":                  "api web",
		"exec --timeout 5s -t w": "web",
		"exec -w ":               "",
		"exec api ":              "",
		"exec api -- ":           "",
		"exec --det":             "--detach",
		"rm api ":                "api web",
		"create ":                "",
		"create x --network cl":  "clone-then-cut",
		"completion ":            "bash zsh fish",
		"no-such-command w":      "",
	} {
		var got []string
		for _, found := range complete(parser.Model.Node, strings.Split(typed, " "), boxes) {
			got = append(got, found.word)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("cordon %s<Tab> offers %q, want %q", typed, got, want)
		}
	}
}
