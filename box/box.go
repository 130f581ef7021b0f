package box

import (
	"context"
	"net"

	"github.com/cordon/cordon/driver"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/keeper"
	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/internal/store"
	"github.com/cordon/cordon/policy"
)

type (
	// Command is a program to run in a box, with its arguments. No shell reads it.
	Command = link.Command
	// Stdio connects a command to its caller. What comes out of a box is hostile: filter it before
	// it reaches a terminal.
	Stdio = link.Stdio
	// Exit is how a command ended.
	Exit = link.Exit
	// WindowSize is the size of a terminal in characters.
	WindowSize = link.WindowSize
)

// Box is a handle on one box. It holds nothing open, and is safe for concurrent use.
type Box struct {
	client *Client
	name   store.Name
	id     string
	keeper keeper.Remote
}

func (c *Client) handle(name store.Name, id string) *Box {
	return &Box{client: c, name: name, id: id, keeper: keeper.Remote{Home: c.home, Name: name, ID: id}}
}

// Name is what the user calls the box.
func (b *Box) Name() string { return string(b.name) }

// ID is never given to another box.
func (b *Box) ID() string { return b.id }

// Exec runs a command, once the gates have passed the box, and starts the box if it is stopped.
// A command that fails is an Exit, not an error. When ctx ends, Exec kills the command and all that
// it started.
func (b *Box) Exec(ctx context.Context, cmd Command, stdio Stdio) (Exit, error) {
	if err := policy.ValidateEnv(cmd.Env); err != nil {
		return Exit{}, fault.New(fault.Usage, "%w", err).WithHint("give its value too")
	}
	exit, err := b.guest().Exec(ctx, cmd, stdio)
	return exit, b.keeper.Explain(err)
}

// Listen has the box listen on an address of its own, and hands the connections to this process.
func (b *Box) Listen(ctx context.Context, on link.Address) (net.Listener, error) {
	return b.guest().Listen(ctx, on)
}

// Stop ends every process in the box. Its files stay, and the next command starts it again.
func (b *Box) Stop(ctx context.Context) error {
	return b.halt(ctx, (*driver.Driver).StopContainer)
}

// removeContainer leaves the box whole. The next command makes it a new container.
func (b *Box) removeContainer(ctx context.Context) error {
	return b.halt(ctx, (*driver.Driver).RemoveContainer)
}

func (b *Box) halt(ctx context.Context, end func(*driver.Driver, context.Context, string) error) error {
	d, err := b.client.driver()
	if err != nil {
		return err
	}
	return b.keeper.Stop(ctx, func() error {
		container := store.ContainerName(b.client.owner(), b.name)
		d.AwaitEnd(ctx, container)
		return end(d, ctx, container)
	})
}

func (b *Box) guest() link.Client { return link.Client{Open: b.keeper.Open} }

// load reads the box's record from the engine, and its state from the host.
func (b *Box) load(ctx context.Context) (*driver.Driver, store.Record, store.State, error) {
	d, err := b.client.driver()
	if err != nil {
		return nil, store.Record{}, store.State{}, err
	}
	record, state, err := b.client.home.Load(ctx, d, b.name)
	if err == nil && record.ID != b.id {
		// The name has passed to a new box.
		err = store.NoSuchBox(b.Name())
	}
	return d, record, state, err
}

// lockLife keeps other commands from making, rebuilding or destroying the box.
func (b *Box) lockLife() (unlock func(), err error) {
	unlock, err = b.client.home.TryLock(store.LifeLock(b.name))
	if fault.Is(err, fault.Conflict) {
		err = fault.New(fault.Conflict, "another command is creating, rebuilding or destroying the box %s", b.name).
			WithHint("wait for it to finish")
	}
	return unlock, err
}
