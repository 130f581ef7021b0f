package box

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/internal/report"
	"github.com/cordon/cordon/internal/source"
	"github.com/cordon/cordon/internal/store"
)

// DefaultReviewTime is how long a review watches, unless it is told otherwise.
const DefaultReviewTime = 30 * time.Second

// maxLifecycle is how many of a repository's own scripts a review runs, nearest the root first.
const maxLifecycle = 64

// ReviewOptions are the choices for a review.
type ReviewOptions struct {
	CreateOptions

	// Command runs after the repository's lifecycle scripts, if it is set.
	Command []string
	// For bounds the lifecycle scripts, and then again Command with whatever is left running.
	For time.Duration
}

// Review opens a source in a box, runs the repository's own lifecycle scripts and then a command,
// destroys the box, and reports. A failed install or command is part of the report, not an error.
func (c *Client) Review(ctx context.Context, spelled string, options ReviewOptions) (Report, error) {
	if options.Volume != "" || options.KeepVolume {
		return Report{}, fault.New(fault.Usage, "a review destroys its volume, so it cannot use or leave a kept one").WithHint("use Create and Report")
	}
	b, depsErr := c.Create(ctx, spelled, options.CreateOptions)
	if b == nil {
		return Report{}, depsErr
	}
	r := review{Box: b, limit: cmp.Or(options.For, DefaultReviewTime)}
	if depsErr != nil {
		c.progress.Warn(depsErr.Error())
	}
	if from, err := source.Parse(spelled); err == nil && from.Kind == source.Directory {
		r.gaps = append(r.gaps, "Files that the folder's git ignores were left out. `cordon scan` reads those too.")
	}
	err := b.useUp(ctx, func() error { return r.watch(ctx, options.Command) })
	if err != nil {
		return Report{}, err
	}
	return c.reportOn(b.id, report.Evidence{})
}

// useUp calls use and then removes the box. Meanwhile the box counts as unfinished, so that if
// cordon is killed, reclaim takes it without asking whether it holds work.
func (b *Box) useUp(ctx context.Context, use func() error) error {
	lasting := context.WithoutCancel(ctx)
	unlock, err := b.lockLife()
	if err != nil {
		return err
	}
	defer unlock()
	_, record, _, err := b.load(lasting)
	if err != nil {
		return err
	}
	if _, err := b.client.home.UpdateState(lasting, record, func(s *store.State) { s.Stage = store.Creating }); err != nil {
		return err
	}
	return errors.Join(use(), b.purge(lasting))
}

// review is the running part of a Review.
type review struct {
	*Box

	limit time.Duration
	runs  []report.Run
	gaps  []string
}

func (r *review) watch(ctx context.Context, command []string) error {
	if err := r.runLifecycle(ctx); err != nil {
		return err
	}
	timed, cancel := context.WithTimeout(ctx, r.limit)
	defer cancel()
	if len(command) == 0 {
		r.gaps = append(r.gaps, "The program itself was not started. Name a command after --, such as npm start.")
	} else if err := r.run(timed, Command{Args: command}); err != nil {
		return err
	}
	// A script may leave a child behind to act later.
	done := r.client.progress.Step("watch what is left running")
	switch err := link.Run(timed, r, link.Tool("await-idle"), nil, nil); {
	case errors.Is(err, context.DeadlineExceeded):
		r.gaps = append(r.gaps, fmt.Sprintf("The watch ended after %s, perhaps before the code did. --for allows more.", r.limit))
	case err != nil:
		r.gaps = append(r.gaps, "The watch was cut short: "+err.Error()+".")
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	done()
	return r.changeDossier(func(kept *dossier) { kept.Runs, kept.Gaps = r.runs, r.gaps })
}

func (r *review) runLifecycle(ctx context.Context) error {
	listed, err := link.Output(ctx, r, link.Tool("lifecycle"), nil)
	var scripts []struct {
		Args []string
		Dir  string
	}
	if err == nil {
		err = json.Unmarshal(listed, &scripts)
	}
	if err != nil {
		return fmt.Errorf("cannot list the repository's lifecycle scripts: %w", err)
	}
	timed, cancel := context.WithTimeout(ctx, r.limit)
	defer cancel()
	for i, script := range scripts {
		if i == maxLifecycle || timed.Err() != nil {
			r.gaps = append(r.gaps, fmt.Sprintf("Only %d of the repository's %d lifecycle scripts were run.", i, len(scripts)))
			break
		}
		if err := r.run(timed, Command{Args: script.Args, Dir: script.Dir}); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// run notes how a command ended. Code that brings the box down must not cost the review its report.
func (r *review) run(ctx context.Context, cmd Command) error {
	done := r.client.progress.Step(fmt.Sprintf("run %s in %s", strings.Join(cmd.Args, " "), r.name))
	var output link.Tail
	exit, err := r.Exec(ctx, cmd, Stdio{Stdout: &output, Stderr: &output})
	timedOut := errors.Is(err, context.DeadlineExceeded)
	switch {
	case fault.Is(err, fault.GateRefused):
		return err
	case err != nil && !timedOut:
		r.gaps = append(r.gaps, "A command was cut short: "+err.Error()+".")
		return nil
	}
	r.runs = append(r.runs, report.Run{Args: cmd.Args, Dir: cmd.Dir, ExitCode: exit.Code, TimedOut: timedOut, Output: output.String()})
	done()
	return nil
}
