package keeper

import (
	"context"
	"errors"
	"net"

	"github.com/cordon/cordon/internal/link"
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

// Start starts the box, and has the gates pass it for one visit.
func (s *Standby) Start(ctx context.Context) (*Visit, error) {
	conn, _, err := s.remote.ask(ctx, requestVisit, func(context.Context) (*net.UnixConn, error) { return s.conn, nil })
	if errors.Is(err, ErrNotRunning) || errors.Is(err, errOtherVersion) {
		conn, _, err = s.remote.insist(ctx, requestVisit)
	}
	if err != nil {
		return nil, err
	}
	v := &Visit{remote: s.remote, mux: link.NewMux(conn, link.Host, func(*link.Stream) {})}
	v.Open = func(context.Context) (link.Conn, error) { return v.mux.Open() }
	return v, nil
}

// Dismiss ends a keeper that was not started.
func (s *Standby) Dismiss() { _ = s.conn.Close() }

// Visit is one use of a box that takes several commands, as a Session is of a container.
type Visit struct {
	link.Client

	remote Remote
	mux    *link.Mux
}

// Exec implements link.Runner.
func (v *Visit) Exec(ctx context.Context, cmd link.Command, stdio link.Stdio) (link.Exit, error) {
	exit, err := v.Client.Exec(ctx, cmd, stdio)
	return exit, v.remote.Explain(err)
}

// Close ends the visit and its commands. The box runs on.
func (v *Visit) Close() error {
	v.mux.Close()
	return nil
}
