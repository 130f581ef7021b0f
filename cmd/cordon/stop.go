package main

import "context"

func init() {
	register(command{name: "stop", group: groupBoxes, help: "End a box's processes. The next command starts it again.", flags: &stopCmd{}})
}

type stopCmd struct {
	boxArg
}

func (c *stopCmd) Run(ctx context.Context, a *app) error {
	b, err := c.find(ctx, a)
	if err != nil {
		return err
	}
	if err := b.Stop(ctx); err != nil {
		return err
	}
	if a.JSON {
		return printJSON(struct {
			Stopped string `json:"stopped"`
		}{b.Name()})
	}
	a.progress.Note("stopped " + b.Name())
	return nil
}
