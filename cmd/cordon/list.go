package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/cordon/cordon/box"
)

func init() {
	register(command{name: "list", alias: "ls", group: groupBoxes, help: "List your boxes.", flags: &listCmd{}})
}

type listCmd struct{}

func (*listCmd) Run(ctx context.Context, a *app) error {
	boxes, err := a.client.List(ctx)
	if err != nil {
		return err
	}
	if a.JSON {
		return printJSON(struct {
			Boxes []box.Info `json:"boxes"`
		}{boxes})
	}
	rows := [][]string{{"NAME", "STATE", "SOURCE", "COMMIT", "NETWORK", "AGE", "DEPS"}}
	for _, b := range boxes {
		rows = append(rows, []string{
			b.Name, string(b.State), b.Source, cmp.Or(b.Commit[:min(len(b.Commit), 7)], "-"), string(b.Network),
			strings.ToLower(units.HumanDuration(time.Since(b.Created))), cmp.Or(b.Deps, "-"),
		})
	}
	return printTable(rows)
}
