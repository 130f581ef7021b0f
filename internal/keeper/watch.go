package keeper

import (
	"context"
	"errors"

	"github.com/cordon/cordon/inspect/watch"
	"github.com/cordon/cordon/policy"
)

// Watch says where a container's events are recorded. The zero value turns the watch off.
type Watch struct {
	// Record is the file that events are appended to.
	Record string
	Phase  policy.Phase
}

func (s *Session) watch(ctx context.Context, to Watch) error {
	if to.Record == "" {
		return nil
	}
	stream, err := s.Events(ctx)
	if err != nil {
		return err
	}
	if s.recorder, err = watch.Record(stream, to.Record, to.Phase); err != nil {
		return errors.Join(err, stream.Close())
	}
	return nil
}

// SyncWatch returns once the record holds all that has happened so far.
func (s *Session) SyncWatch(ctx context.Context) error {
	if s.recorder == nil {
		return nil
	}
	return s.recorder.Sync(ctx)
}

func (s *Session) endWatch() error {
	if s.recorder == nil {
		return nil
	}
	return s.recorder.Close()
}
