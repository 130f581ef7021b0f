package snapshot

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/work/call"
	"github.com/cordon/cordon/internal/work/checkout"
	"github.com/cordon/cordon/internal/work/mirror"
	"github.com/cordon/cordon/internal/work/shadow"
)

// UnsavedTool describes each piece of work that exists only in the box.
const UnsavedTool call.Tool[Saved, []string] = "work-unsaved"

// Saved is what is known to exist outside a box.
type Saved struct {
	Base Base `json:"base"`
	// Commits and Trees are those that were pulled.
	Commits []string `json:"commits"`
	Trees   []string `json:"trees"`
}

// Unsaved looks in every worktree, branch, tag, stash and submodule of the repository at dir.
// Ignored files are not work.
func Unsaved(ctx context.Context, dir string, saved Saved) ([]string, error) {
	s, err := openSubject(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer s.close()
	work, err := s.unsavedFiles(ctx, saved)
	if err != nil {
		return nil, err
	}
	tips := map[string]string{"HEAD": s.head}
	for _, dir := range s.worktrees() {
		name := "worktree " + filepath.Base(dir)
		worktree, err := openSubject(ctx, dir)
		if err != nil {
			return nil, err
		}
		tips[name] = worktree.head
		found, err := worktree.unsavedFiles(ctx, Saved{Base: Base{Commit: saved.Base.Commit}, Trees: saved.Trees})
		if worktree.close(); err != nil {
			return nil, err
		}
		work = append(work, within(name, found)...)
	}
	commits, err := s.unsavedCommits(tips, saved)
	return append(work, commits...), err
}

func within(place string, work []string) []string {
	for at := range work {
		work[at] += " in " + place
	}
	return work
}

// worktrees lists the linked worktrees that still exist.
func (s *subject) worktrees() (dirs []string) {
	pointers, _ := filepath.Glob(filepath.Join(s.CommonDir, "worktrees", "*", "gitdir")) // The pattern is sound.
	for _, pointer := range pointers {
		if dotGit, err := os.ReadFile(pointer); err == nil {
			dir := filepath.Dir(strings.TrimSpace(string(dotGit)))
			if c, err := checkout.Open(dir); err == nil && c.CommonDir == s.CommonDir {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

func (s *subject) unsavedFiles(ctx context.Context, saved Saved) (_ []string, err error) {
	s.namesOnly = true
	if saved.Base, err = s.rooted(saved.Base); err != nil {
		return nil, err
	}
	from, to, err := s.compare(saved.Base)
	if err != nil {
		return nil, err
	}
	work, err := s.unsavedInSubmodules(ctx, saved.Base)
	if err == nil && s.head != "" {
		var staged []string
		staged, err = s.onlyStaged(to)
		work = append(work, within("the index", describe(staged))...)
	}
	if err != nil || to == from || slices.Contains(saved.Trees, to) {
		return work, err
	}
	if saved.Base.Files == nil && s.head != "" {
		// What was committed is judged with the commits.
		from = s.head
	}
	changes, err := s.git.Diff(from, to)
	var paths []string
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	return append(work, describe(paths)...), err
}

// onlyStaged lists the paths whose change is in the index, and undone in the tree of files.
func (s *subject) onlyStaged(files string) (paths []string, err error) {
	staged, err := s.git.WithIndex(filepath.Join(s.GitDir, "index")).Changes("diff-index", "--cached", "--diff-filter=AM", s.head)
	if err != nil || len(staged) == 0 {
		return nil, err
	}
	changes, err := s.git.Diff(s.head, files)
	changed := map[string]bool{}
	for _, change := range changes {
		changed[change.Path] = true
	}
	for _, change := range staged {
		if !changed[change.Path] {
			paths = append(paths, change.Path)
		}
	}
	return paths, err
}

func describe(paths []string) []string {
	if len(paths) == 0 {
		return nil
	}
	return []string{"changes to " + mirror.Sample(paths)}
}

// unsavedCommits names the branches and other tips that no pulled or remote commit leads to.
func (s *subject) unsavedCommits(tips map[string]string, saved Saved) ([]string, error) {
	refs, err := s.git.Output("for-each-ref", "--format=%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end) %(refname)",
		"refs/heads/", "refs/stash", "refs/tags/")
	if err != nil {
		return nil, err
	}
	named := map[string]string{}
	for name, id := range tips {
		named[id] = "commits at " + name
	}
	for line := range strings.Lines(refs) {
		id, ref, _ := strings.Cut(strings.TrimSpace(line), " ")
		if branch, ok := strings.CutPrefix(ref, "refs/heads/"); ok {
			named[id] = "commits on branch " + branch
		} else if ref == "refs/stash" {
			named[id] = "stashed changes"
		} else if _, err := os.Lstat(filepath.Join(s.CommonDir, ref)); err == nil && named[id] == "" {
			// The tags that came with the repository are packed, and have no file of their own.
			named[id] = "commits at tag " + strings.TrimPrefix(ref, "refs/tags/")
		}
	}
	outside := append(strings.Fields(saved.Base.Commit), saved.Commits...)
	maps.DeleteFunc(named, func(id, _ string) bool { return id == "" || slices.Contains(outside, id) })
	if len(named) == 0 {
		return nil, nil
	}
	alone, err := s.git.Feed(shadow.Revisions(slices.Collect(maps.Keys(named)), outside),
		"rev-list", "--ignore-missing", "--stdin", "--not", "--remotes", "--glob="+KnownRefs+"*")
	var work []string
	for id := range strings.FieldsSeq(alone) {
		if description, ok := named[id]; ok {
			work = append(work, description)
		}
	}
	return work, err
}

// unsavedInSubmodules must follow take. A tree records only a submodule's commit, not its files.
func (s *subject) unsavedInSubmodules(ctx context.Context, base Base) ([]string, error) {
	index, err := s.git.Index()
	if err != nil {
		return nil, err
	}
	work := []string{}
	for name, version := range index {
		if version.Mode != shadow.Gitlink {
			continue
		}
		found, err := s.unsavedInSubmodule(ctx, name, base)
		if err != nil {
			found = []string{fmt.Sprintf("files that could not be checked (%v)", err)}
		}
		work = append(work, within("submodule "+name, found)...)
	}
	slices.Sort(work)
	return work, nil
}

func (s *subject) unsavedInSubmodule(ctx context.Context, name string, base Base) ([]string, error) {
	if info, err := s.root.Lstat(name); err != nil || !info.IsDir() || mirror.Blocker(s.root, name) != "" {
		return nil, nil
	}
	c, err := checkout.Open(filepath.Join(s.Dir, name))
	if err != nil {
		return nil, err
	}
	if c.GitDir != "" {
		// A submodule that the box added has no commit in the base.
		recorded, _ := s.git.Output("rev-parse", "-q", "--verify", base.Commit+":"+name)
		return Unsaved(ctx, c.Dir, Saved{Commits: strings.Fields(recorded)})
	}
	// A folder's submodule came as plain files.
	sent, err := base.manifest()
	if err != nil {
		return nil, err
	}
	listing, err := c.List()
	var paths []string
	for _, file := range listing.Files {
		if blob, err := mirror.Hash(s.root, name+"/"+file.Path); err != nil || blob != sent.Find(name+"/"+file.Path) {
			paths = append(paths, file.Path)
		}
	}
	return describe(paths), err
}
