package keeper

import (
	"context"
	"errors"
	"time"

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

func (s *Session) endWatch() error {
	if s.recorder == nil {
		return nil
	}
	return s.recorder.Close()
}

// syncPatience is how long a guest has to hand over its events.
const syncPatience = 10 * time.Second

// Sync returns once a running box's records hold all that has happened so far. For any other box,
// the error is ErrNotRunning.
func (r Remote) Sync(ctx context.Context) error {
	_, err := hangUp(r.ask(ctx, requestSync, r.dial))
	return err
}

func (k *keeper) sync() error {
	ctx, cancel := context.WithTimeout(context.Background(), syncPatience)
	defer cancel()
	return errors.Join(k.session.recorder.Sync(ctx), k.log.Close()) // A closed log goes on recording.
}
