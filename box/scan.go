package box

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cordon/cordon/inspect/scan"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/keeper"
	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/internal/scanview"
	"github.com/cordon/cordon/internal/store"
)

// scanTimeout is far longer than the largest tree that a scan accepts takes.
const scanTimeout = 5 * time.Minute

// Scan lists what a source would run unasked, and what it hides. It makes no box, and runs nothing
// of the source. The strings in the result are the repository's: escape them before showing them.
func (c *Client) Scan(ctx context.Context, source string, options CreateOptions) (result scan.Result, err error) {
	// A folder could hide anything behind its own ignore file.
	options.everything = true
	err = c.examine(ctx, source, options, func(d *draft) error {
		result, err = scanVolume(ctx, d.source, options.AllRefs)
		return err
	})
	return result, err
}

// Scan is Client.Scan for the box's files as they are now. They are read from outside the box.
func (b *Box) Scan(ctx context.Context, allRefs bool) (result scan.Result, err error) {
	err = b.inSource(ctx, func(source *keeper.Session) error {
		result, err = scanVolume(ctx, source, allRefs)
		return err
	})
	return result, err
}

func scanVolume(ctx context.Context, source link.Runner, allRefs bool) (result scan.Result, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, scanTimeout, fault.New(fault.Limit, "it took longer than %s", scanTimeout))
	defer cancel()
	tool := link.Tool("scan")
	if allRefs {
		tool = link.Tool("scan", "all-refs")
	}
	printed, err := link.Output(ctx, source, tool, nil)
	if err == nil {
		err = json.Unmarshal(printed, &result)
	}
	if err != nil {
		return scan.Result{}, fmt.Errorf("the scan failed: %w", err)
	}
	return result, nil
}

// startScan scans the filled volume in the background, tells the user, and keeps the findings for
// the report. A box is no less contained for a scan that fails, so that is only a warning.
func (d *draft) startScan(ctx context.Context) {
	d.scanning.Go(func() {
		result, err := scanVolume(ctx, d.source, false)
		if err == nil {
			d.announce(result)
			err = d.keepScan(result)
		}
		if err != nil && ctx.Err() == nil {
			d.client.progress.Warn(err.Error())
		}
	})
}

// keepScan does not wait for the disk. A file that a power cut tears makes a report say that there was no scan.
func (d *draft) keepScan(result scan.Result) error {
	dir := d.client.home.RecordDir(d.id)
	content, err := json.Marshal(struct {
		scan.Result

		Format int `json:"format"`
	}{result, store.Format})
	if err := errors.Join(err, store.MakeDir(dir)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "scan.json"), content, 0o600)
}

func (d *draft) announce(result scan.Result) {
	for _, alarm := range result.AtLeast(scan.Alarm) {
		d.client.progress.Warn("ALARM (" + alarm.Trigger.Title() + ") " + scanview.Finding(alarm))
	}
	summary := "scan: " + result.Summary()
	if len(result.Findings) > 0 {
		summary += fmt.Sprintf("; `cordon report %s` lists them", d.name)
	}
	d.client.progress.Note(summary)
}
