//go:build linux

package sensor

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon/cordon/inspect/watch"
)

// Bounds of one search for changed files.
const (
	searchTime = 2 * time.Second
	maxChanges = 2000
	// maxPerFolder is how many changes of a kind are named before their folder stands for them.
	maxPerFolder = 50
)

// files finds what changed in the tree and in HOME. It goes by each file's change time, which no
// process can set, so nothing has to be read before the first command may run.
type files struct {
	home, tree string

	mu sync.Mutex
	// since is when the first command began. It is zero until then.
	since time.Time
	// index is git's list of the tree's files at that time, if any. git replaces it by renaming,
	// so the open file keeps its content.
	index *os.File

	// told holds the last change reported for each path.
	told map[string]change
}

type change struct {
	kind  watch.Kind
	path  string
	at    time.Time
	count int
}

func newFiles(home, tree string) *files {
	return &files{home: home, tree: tree, told: map[string]change{}}
}

// begin marks the time from which changes count.
func (f *files) begin() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.since.IsZero() {
		var now unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // The clock that stamps files.
		f.since = time.Unix(now.Unix())
		f.index, _ = os.OpenFile(f.tree+"/.git/index", os.O_RDWR|unix.O_NOFOLLOW, 0) // A FIFO opened so does not block.
	}
}

// changes returns the changes that have not been told yet.
func (f *files) changes() []watch.Event {
	f.mu.Lock()
	walk := fileWalk{since: f.since, deadline: time.Now().Add(searchTime), tracked: trackedFiles(f.tree, f.index)}
	f.mu.Unlock()
	if walk.since.IsZero() {
		return nil
	}
	var found []change
	for _, root := range []string{f.home, f.tree} {
		found = append(found, walk.folder(root)...)
	}
	for _, told := range f.told {
		if _, err := os.Lstat(told.path); told.kind != watch.Deleted && errors.Is(err, fs.ErrNotExist) {
			found = append(found, change{watch.Deleted, told.path, time.Now(), told.count})
		}
	}

	var events []watch.Event
	for _, c := range found {
		told, known := f.told[c.path]
		switch {
		case told.kind == c.kind && told.count == c.count:
		case !known && len(f.told) >= maxChanges:
			walk.missed++
		default:
			f.told[c.path] = c
			events = append(events, watch.Event{Kind: c.kind, Time: c.at, Target: clipText(f.spell(c.path)), Count: c.count})
		}
	}
	if walk.missed > 0 {
		events = append(events, watch.Event{
			Kind: watch.Lost, Time: time.Now(), Count: walk.missed, Target: "files were unreadable, or too many to list",
		})
	}
	return events
}

// spell writes a path as ~/NAME or ./NAME.
func (f *files) spell(path string) string {
	if name, ok := strings.CutPrefix(path, f.tree+"/"); ok {
		return "./" + name
	}
	return "~" + strings.TrimPrefix(path, f.home)
}

// fileWalk is one search.
type fileWalk struct {
	since, deadline time.Time
	tracked         tracked
	missed          int
}

// folder returns the changes in a folder and below it.
func (w *fileWalk) folder(dir string) []change {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) || time.Now().After(w.deadline) {
		w.missed++
		return nil
	}
	var found []change
	present := map[string]bool{}
	for _, entry := range entries {
		present[entry.Name()] = true
		if file := dir + "/" + entry.Name(); entry.IsDir() {
			found = append(found, fold(file, w.folder(file))...)
		} else if c, changed := w.stat(file); changed {
			found = append(found, c)
		}
	}
	// A folder changes when a name in it is removed.
	if c, changed := w.stat(dir); changed {
		for name := range w.tracked[dir] {
			if !present[name] {
				found = append(found, change{kind: watch.Deleted, path: dir + "/" + name, at: c.at})
			}
		}
	}
	return found
}

func (w *fileWalk) stat(file string) (c change, changed bool) {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, file, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &stat) != nil {
		return change{}, false
	}
	c = change{kind: watch.Modified, path: file, at: time.Unix(stat.Ctime.Sec, int64(stat.Ctime.Nsec))}
	if c.at.Before(w.since) || stat.Mtime.Sec == decoyTime && isDecoyPath(file) {
		return change{}, false
	}
	// Editors replace a file with a new one. Some file systems keep no time of birth.
	born := time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec))
	if !born.Before(w.since) && !w.tracked.has(file) {
		c.kind = watch.Created
	}
	return c, true
}

func isDecoyPath(file string) bool {
	for _, decoy := range watch.Decoys() {
		if name, ok := decoy.File(); ok && strings.HasSuffix(file, "/"+name) {
			return true
		}
	}
	return false
}

// fold lets a folder stand for its changes where they are many, as in a build's output.
func fold(dir string, changes []change) []change {
	if len(changes) <= maxPerFolder {
		return changes
	}
	byKind := map[watch.Kind][]change{}
	for _, c := range changes {
		byKind[c.kind] = append(byKind[c.kind], c)
	}
	var folded []change
	for kind, same := range byKind {
		if len(same) > maxPerFolder {
			all := change{kind: kind, path: dir + "/", at: same[0].at}
			for _, c := range same {
				all.count += max(c.count, 1)
			}
			same = []change{all}
		}
		folded = append(folded, same...)
	}
	return folded
}
