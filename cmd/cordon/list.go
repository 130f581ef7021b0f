package main

import (
	"cmp"
	"context"
	"runtime/debug"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/cordon/cordon/box"
	"github.com/cordon/cordon/image"
)

func init() {
	register(command{name: "list", alias: "ls", group: groupBoxes, help: "List your boxes.", flags: &listCmd{}})
}

type listCmd struct{}

func (*listCmd) Run(ctx context.Context, a *app) error {
	// Nearly all that a listing allocates is the engine's JSON, and it is over before collecting pays.
	debug.SetGCPercent(400)
	boxes, err := a.client.List(ctx)
	if err != nil {
		return err
	}
	a.client.CheckDeps(ctx, boxes)
	if a.JSON {
		return printJSON(struct {
			Boxes []box.Info `json:"boxes"`
		}{boxes})
	}
	rows := [][]string{{"NAME", "STATE", "SOURCE", "COMMIT", "NETWORK", "AGE", "DEPS"}}
	for _, b := range boxes {
		rows = append(rows, []string{
			b.Name, string(b.State), b.Source, cmp.Or(b.Commit[:min(len(b.Commit), 7)], "-"), string(b.Network),
			strings.ToLower(units.HumanDuration(time.Since(b.Created))), describeDeps(b),
		})
	}
	return printTable(rows)
}

func describeDeps(b box.Info) string {
	switch whole := b.Deps == string(image.Built) || b.Deps == string(image.Cached); {
	case b.Stale:
		return "stale"
	case whole && b.Unchecked:
		return "unchecked"
	case whole:
		return "fresh"
	}
	return cmp.Or(b.Deps, "-")
}
