package box

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cordon/cordon/inspect/scan"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/internal/termsafe"
	"github.com/cordon/cordon/internal/work/checkout"
	"github.com/cordon/cordon/internal/work/landing"
	"github.com/cordon/cordon/internal/work/mirror"
	"github.com/cordon/cordon/internal/work/snapshot"
	"github.com/cordon/cordon/policy"
)

// PullOptions say how a box's work comes out. By default it becomes the branch cordon/NAME.
type PullOptions struct {
	// Worktree names a worktree in the box, in place of its main checkout.
	Worktree string
	// Into is a folder of the checkout that receives the work. The default is the current one if it
	// shares the box's history, and otherwise the folder that the box was made from.
	Into string

	// Branch names the branch. Merge also merges it into the one that is checked out.
	Branch string
	Merge  bool
	// Apply changes the checkout's files, and commits nothing.
	Apply bool
	// Patch is called with the changes as `git apply` reads them. They count as saved once it succeeds.
	Patch func(patch io.Reader) error

	// AcceptRisks brings out changes that would run something unasked, without a question.
	AcceptRisks bool
}

// Pulled describes a pull.
type Pulled struct {
	Changes

	// Into is the checkout that received the work, unless it went into a patch.
	Into string `json:"into,omitempty"`
	// Branch and Commit are the branch that was set, if any, and its tip.
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Earlier is a new branch that keeps the last pull, if Branch no longer has all of its work.
	Earlier string `json:"earlier,omitempty"`
}

// Pull brings out what Diff shows. It runs none of the checkout's hooks, filters or monitors, and on
// a conflict changes nothing and fails with the code CONFLICT. If the changes would run something
// unasked, it asks the user, or else fails with the code FINDINGS.
func (b *Box) Pull(ctx context.Context, options PullOptions) (pulled Pulled, err error) {
	state, unlock, err := b.lockWork(ctx)
	if err != nil {
		return pulled, err
	}
	defer unlock()
	p := &pull{Box: b, options: options, state: state}
	request := snapshot.Request{Worktree: options.Worktree, Format: snapshot.Patch}
	if err := options.check(); err != nil {
		return pulled, err
	}
	if options.Patch == nil {
		if p.into, err = b.destination(ctx, state, options); err != nil {
			return pulled, err
		}
		request.Format, request.Keep = snapshot.Pack, p.updatesMirror()
	}
	found := b.findingChanges()
	_, err = b.changes(ctx, state, request, func(changes Changes, stream io.Reader) error {
		found()
		p.Changes = changes
		if shown, ok := state.Work.Shown[options.Worktree]; ok && shown != changes.To {
			p.Risks = slices.Insert(p.Risks, 0, scan.Finding{
				Rule: "unseen", Severity: scan.Warning, Path: policy.RepoDir, Message: "the files have changed since you last ran `cordon diff`",
			})
		}
		if options.Patch == nil {
			return p.land(ctx, stream)
		}
		if err := p.confirmRisks(); err != nil {
			return err
		}
		return options.Patch(stream)
	})
	if err != nil {
		return Pulled{}, err
	}
	return p.Pulled, b.updateWork(ctx, p.record)
}

func (o PullOptions) check() error {
	if asBranch := o.Merge || o.Branch != ""; asBranch && o.Apply || o.Patch != nil && (asBranch || o.Apply) {
		return fault.New(fault.Usage, "work comes out as a patch, as a branch or by --apply, not in two ways at once").WithHint("choose one")
	}
	return nil
}

// pull is one Pull under way.
type pull struct {
	*Box
	Pulled

	options PullOptions
	state   store.State
	into    *checkout.Checkout
	// displaced is a commit of the box's whose files this pull has replaced in the checkout.
	displaced string
}

func (p *pull) confirmRisks() error {
	if len(p.Risks) == 0 || p.options.AcceptRisks {
		return nil
	}
	const shown = 20
	lines := []string{"the changes need your consent:"}
	for _, risk := range p.Risks[:min(shown, len(p.Risks))] {
		lines = append(lines, termsafe.Line(strings.TrimSpace(fmt.Sprintf("%s: %s %s", risk.Location(), risk.Message, risk.Command))))
	}
	if more := len(p.Risks) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	listed := strings.Join(lines, "\n")
	if p.client.agrees("In the box " + p.Name() + ", " + listed + "\nBring them out anyway?") {
		return nil
	}
	return fault.New(fault.Findings, "%s", listed).WithHint("read them with `cordon diff %s`, and pass --yes if you accept them", p.name)
}

func (p *pull) land(ctx context.Context, pack io.Reader) error {
	p.Into = p.into.Dir
	arrived, err := landing.Open(ctx, p.into, p.Changes, pack)
	if err != nil {
		return err
	}
	defer arrived.Close()
	if err := p.refuseStranger(ctx, arrived); err != nil {
		return err
	}
	exposed, err := arrived.Exposed()
	if err != nil {
		return err
	}
	if len(exposed) > 0 {
		p.Risks = slices.Insert(p.Risks, 0, scan.Finding{
			Rule: "unignored", Severity: scan.Warning, Path: ".gitignore",
			Message: "your " + mirror.Sample(exposed) + " would no longer be ignored, and so would go into boxes and commits",
		})
	}
	if err := p.confirmRisks(); err != nil {
		return err
	}
	if p.options.Apply {
		return p.apply(ctx, arrived)
	}
	if len(arrived.Changes) == 0 && len(p.Commits) == 0 {
		return nil
	}
	p.Branch = cmp.Or(p.options.Branch, p.defaultBranch())
	bring := arrived.Branch
	if p.options.Merge {
		bring = arrived.Merge
	}
	target := landing.Target{Name: p.Branch, Pulled: p.state.Work.Branches[p.Branch], Intended: p.state.Work.Intended[p.Branch]}
	target.Intend = func(pulled, intended string) error {
		return p.updateWork(ctx, func(work *store.Work) {
			work.Branches, work.Intended = withEntry(work.Branches, p.Branch, pulled), withEntry(work.Intended, p.Branch, intended)
		})
	}
	p.Commit, err = bring(target)
	if p.Earlier = arrived.Earlier; err != nil || !p.updatesMirror() {
		return err
	}
	return p.rebaseMirror(ctx, arrived.Changes)
}

func (p *pull) defaultBranch() string {
	// git cannot have both cordon/BOX and cordon/BOX/WORKTREE.
	worktree, _, _ := strings.Cut(p.options.Worktree, ":")
	return "cordon/" + strings.TrimSuffix(p.Name()+"-"+worktree, "-")
}

// maxSaved is how many pulls are remembered.
const maxSaved = 100

func (p *pull) record(work *store.Work) {
	remember := func(ids []string, id string) []string {
		if checkout.IsObjectID(id) && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
		return ids[max(0, len(ids)-maxSaved):]
	}
	work.SavedCommits = slices.DeleteFunc(work.SavedCommits, func(id string) bool { return id == p.displaced })
	work.SavedCommits, work.SavedTrees = remember(work.SavedCommits, p.Head), remember(work.SavedTrees, p.To)
	if p.Branch != "" {
		work.Branches = withEntry(work.Branches, p.Branch, p.Commit)
	}
	delete(work.Shown, p.options.Worktree)
	if work.Lagging {
		// Now that its commits are saved, the next sync can move the box's HEAD.
		work.HostHead = ""
	}
}
