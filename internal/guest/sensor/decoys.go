//go:build linux

package sensor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/cordon/cordon/inspect/watch"
)

// decoyTime is the modification time that marks a file as a decoy. A file that anyone has written
// to loses the mark, and from then on is theirs.
const decoyTime = 1_700_000_017

func isDecoy(info fs.FileInfo) bool {
	return info.Mode().IsRegular() && info.ModTime().Unix() == decoyTime
}

// decoys are the made-up credentials of one container.
type decoys struct {
	home    string
	env     []string
	secrets secrets
	// read is told of each opening. tid is zero if the reader is unknown.
	read func(tid int, name string)

	// mu guards the files' descriptors and leases.
	mu    sync.Mutex
	files []*decoyFile
}

type decoyFile struct {
	name, path, content string
	// held carries the lease. It is nil if there is none.
	held *os.File
	// retake is set while the lease is given up to let a reader through.
	retake *time.Timer
}

func newDecoys(home string, read func(tid int, name string)) *decoys {
	d := &decoys{home: home, read: read}
	for _, decoy := range watch.Decoys() {
		content, secret := decoy.MakeUp()
		d.secrets = d.secrets.with(decoy.Name, secret)
		if file, ok := decoy.File(); ok {
			d.files = append(d.files, &decoyFile{name: decoy.Name, path: filepath.Join(home, file), content: content})
		} else {
			d.env = append(d.env, strings.TrimPrefix(decoy.Name, "$")+"="+content)
		}
	}
	return d
}

// plant writes the decoys wherever the user has no file, and watches them as well as it can.
func (d *decoys) plant(mayLease bool) watch.Coverage {
	d.mu.Lock()
	defer d.mu.Unlock()
	var planted []*decoyFile
	var failure error
	for _, file := range d.files {
		if err := file.write(); err != nil {
			failure = err
		} else {
			planted = append(planted, file)
		}
	}
	if d.files = planted; len(planted) == 0 {
		return watch.Coverage{NoDecoys: "none could be planted: " + failure.Error()}
	}
	if mayLease && d.lease() == nil {
		return watch.Coverage{}
	}
	if err := d.notify(); err != nil {
		return watch.Coverage{NoDecoys: "neither file leases nor inotify work here: " + err.Error()}
	}
	return watch.Coverage{NoReaders: "that takes file leases and seccomp notifications"}
}

func (f *decoyFile) write() error {
	if f.present() {
		_ = os.Remove(f.path) // It is from an earlier start. If it stays, the open below fails.
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(f.content)
	marked := time.Unix(decoyTime, 0)
	return errors.Join(err, file.Close(), os.Chtimes(f.path, marked, marked))
}

func (f *decoyFile) present() bool {
	info, err := os.Lstat(f.path)
	return err == nil && isDecoy(info)
}
