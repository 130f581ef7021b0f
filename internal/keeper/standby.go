package keeper

import (
	"context"
	"errors"
	"net"
)

// Standby is a keeper that was launched ahead of its box, and waits. It must be started or dismissed.
type Standby struct {
	remote Remote
	conn   *net.UnixConn
}

// Launch puts a keeper on standby.
func (r Remote) Launch(ctx context.Context) (*Standby, error) {
	conn, err := r.dialOrStart(ctx)
	if err != nil {
		return nil, err
	}
	return &Standby{remote: r, conn: conn}, nil
}

// Start starts the box.
func (s *Standby) Start(ctx context.Context) error {
	_, err := hangUp(s.remote.ask(ctx, requestKernel, func(context.Context) (*net.UnixConn, error) { return s.conn, nil }))
	if errors.Is(err, ErrNotRunning) || errors.Is(err, errOtherVersion) {
		_, err = s.remote.Start(ctx)
	}
	return err
}

// Dismiss ends a keeper that was not started.
func (s *Standby) Dismiss() { _ = s.conn.Close() }
