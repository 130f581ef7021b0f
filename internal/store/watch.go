package store

import "path/filepath"

// WatchRecord holds what the watch saw in a box.
func (h Home) WatchRecord(boxID string) string {
	return filepath.Join(h.RecordDir(boxID), "watch.jsonl")
}
