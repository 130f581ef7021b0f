// Package archive moves trees of files as tar streams. A Writer never reads outside the folder
// that it was given, and extraction never writes outside its own, nor through a link.
package archive

import (
	"fmt"

	"github.com/docker/go-units"

	"github.com/cordon/cordon/internal/fault"
)

// Limits bound what one extraction writes. Past them it stops with a fault.Limit.
type Limits struct {
	Entries int
	Bytes   int64
}

// DefaultLimits apply where none are given. They are above what a box holds by default.
var DefaultLimits = Limits{Entries: 2_000_000, Bytes: 32 << 30}

const (
	maxPath  = 4096
	maxDepth = 256
	// maxListed is how many omissions a Report names.
	maxListed = 50

	bufferSize = 256 << 10
)

func (l Limits) check(entries int, written, next int64) error {
	const hint = "take a smaller part of it"
	if entries > l.Entries {
		return fault.New(fault.Limit, "there are more than %d files and folders", l.Entries).WithHint(hint)
	}
	if next > l.Bytes-written {
		return fault.New(fault.Limit, "the files hold more than %s", units.BytesSize(float64(l.Bytes))).WithHint(hint)
	}
	return nil
}

// Report says what was extracted and what was not. Its text is hostile.
type Report struct {
	// Files counts regular files and links.
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	// LeftOut names the first omissions, and LeftOutCount counts them all.
	LeftOut      []Omission `json:"leftOut"`
	LeftOutCount int        `json:"leftOutCount"`
}

// Omission is a path that was left out, with all that is below it.
type Omission struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Notes has a sentence for each omission.
func (r Report) Notes() []string {
	var notes []string
	for _, omission := range r.LeftOut {
		notes = append(notes, fmt.Sprintf("left out %s: %s", omission.Path, omission.Reason))
	}
	if more := r.LeftOutCount - len(r.LeftOut); more > 0 {
		notes = append(notes, fmt.Sprintf("left out %d more", more))
	}
	return notes
}

func (r *Report) omit(path string, why refusalError) {
	if r.LeftOutCount++; len(r.LeftOut) < maxListed {
		r.LeftOut = append(r.LeftOut, Omission{Path: fmt.Sprintf("%.*s", maxPath, path), Reason: fmt.Sprintf("%.200s", why)})
	}
}

// refusalError is why one entry is left out. It never ends an extraction.
type refusalError string

func (r refusalError) Error() string { return string(r) }

const (
	errOutside      refusalError = "it lies outside the destination"
	errNotAskedFor  refusalError = "it is not part of what was asked for"
	errTooDeep      refusalError = "its path is too long or too deep"
	errSpecial      refusalError = "it is a device, socket or pipe"
	errUnreadable   refusalError = "it cannot be read"
	errGitData      refusalError = "git would take it for a repository, and run what it configures"
	errControlChars refusalError = "its name holds control characters"
	errLinkLeaves   refusalError = "it is a link that may lead outside the copy"
	errLinkUnknown  refusalError = "it is a hard link to no file in the archive"
	errLinkInvalid  refusalError = "it is a link with no usable target"
	errCollides     refusalError = "this file system would merge its name with another"
	errFolderInWay  refusalError = "a folder of that name is in the way"
	errFileInWay    refusalError = "a file or link is in the way of its folder"
)

// A Writer tells the extractor what it left out in a PAX global header, which other readers skip.
const (
	omittedPathKey   = "CORDON.omitted.path"
	omittedReasonKey = "CORDON.omitted.reason"
)
