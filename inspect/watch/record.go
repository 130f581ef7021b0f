package watch

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cordon/cordon/policy"
)

// version is the format of a record.
const version = 1

// endTimeout is how long Close waits for a guest that may have been taken over.
const endTimeout = 3 * time.Second

// Recorder copies the events of one container into a record.
type Recorder struct {
	stream io.ReadWriteCloser
	log    *log
	// asking lets one request be open at a time, so that each answer has one meaning.
	asking sync.Mutex
	synced chan struct{}
	// done is closed after err is set.
	done chan struct{}
	err  error
}

// Record appends what the sensors send on stream to the file at path, until Close.
func Record(stream io.ReadWriteCloser, path string, phase policy.Phase) (*Recorder, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("open the watch's record: %w", err)
	}
	log, err := openLog(path, phase)
	if err != nil {
		return nil, fmt.Errorf("open the watch's record: %w", err)
	}
	r := &Recorder{stream: stream, log: log, synced: make(chan struct{}, 1), done: make(chan struct{})}
	go func() {
		defer close(r.done)
		r.copyEvents()
		r.err = log.close()
	}()
	return r, nil
}

// Sync returns once the record holds all that has happened so far, changed files included.
func (r *Recorder) Sync(ctx context.Context) error {
	r.asking.Lock()
	defer r.asking.Unlock()
	select {
	case <-r.synced: // The late answer to a request that was given up.
	default:
	}
	go r.request(SyncRequest)
	select {
	case <-r.synced:
		return nil
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return fmt.Errorf("wait for the watch: %w", context.Cause(ctx))
	}
}

// Close collects the last events. It may be called again.
func (r *Recorder) Close() error {
	go r.request(EndRequest)
	select {
	case <-r.done:
	case <-time.After(endTimeout):
	}
	_ = r.stream.Close() // The record has no End if the stream broke, which is how reports tell.
	<-r.done
	return r.err
}

// request may block for as long as the guest does not read. If it fails, so does copyEvents.
func (r *Recorder) request(request byte) { _, _ = r.stream.Write([]byte{request}) }

func (r *Recorder) copyEvents() {
	lines := bufio.NewReaderSize(r.stream, maxLine)
	for {
		if lines.Buffered() == 0 {
			r.log.flush()
		}
		line, err := lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
		var event Event
		if json.Unmarshal(line, &event) != nil {
			r.log.lose(lostMalformed)
			continue
		}
		r.log.add(event)
		switch event.Kind {
		case End:
			return
		case Synced:
			r.log.flush()
			select {
			case r.synced <- struct{}{}:
			default:
			}
		}
	}
}

// Read returns the events of the record at path, in the order in which they arrived.
func Read(path string) ([]Event, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the watch's record: %w", err)
	}
	defer file.Close()

	var events []Event
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxRecord)
	for lines.Scan() {
		var event Event
		// A line is torn if cordon was killed as it wrote. That start then has no End.
		if json.Unmarshal(lines.Bytes(), &event) != nil {
			continue
		}
		if event.Version > version {
			return nil, fmt.Errorf("%s has format %d, which needs a newer cordon", path, event.Version)
		}
		events = append(events, event)
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return events, nil
}
