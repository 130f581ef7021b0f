package box

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/agent"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/keeper"
	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/network"
	"github.com/cordon/cordon/network/broker"
	"github.com/cordon/cordon/policy"
)

type (
	// AgentTask is work for an agent that nobody attends.
	AgentTask = agent.Task
	// AgentEvent is something that an agent said or did. Its text is hostile.
	AgentEvent = agent.Event
	// AgentOutcome is how a task ended, as read from the agent's events.
	AgentOutcome = agent.Outcome
	// AgentCommit is a commit that an agent made.
	AgentCommit = agent.Commit
	// Tokens counts what a model read and wrote.
	Tokens = broker.Usage
)

// AgentOptions choose a coding agent, and its terms.
type AgentOptions struct {
	// Name is claude, codex or opencode.
	Name string
	// Version is an exact one to use in place of the tested one.
	Version string
	// Args are passed on to the program.
	Args []string
	// Worktree, as NAME or NAME:BASE, is a git worktree in the box to work in. Agents in different
	// ones can run at once.
	Worktree string
	// Budget is how many tokens a run on an API key may use. Zero means five million.
	Budget int64
	// Subscription uses the login that Client.LogIn made, even if there is an API key.
	Subscription bool
}

// Agent is a coding agent that is ready to run on a box. Its way to the model lasts until Close.
type Agent struct {
	box     *Box
	program agent.Agent
	launch  agent.Launch
	// container is where it runs: the box itself, or beside a login, one of its own.
	container link.Runner
	log       *network.Log
	// broker is nil with a subscription.
	broker *broker.Broker
	// connected is nil with a key. It is closed once the agent knows the box's tools.
	connected <-chan struct{}
	// undo holds what Close must do, last first.
	undo []func() error
}

// AgentResult is what came of an AgentTask. Its text is hostile.
type AgentResult struct {
	AgentOutcome

	Success bool          `json:"success"`
	Commits []AgentCommit `json:"commits"`
}

// StartAgent installs an agent if need be, and opens its way to the model. The caller must Close it.
//
// With ANTHROPIC_API_KEY or OPENAI_API_KEY in this process's environment, the agent runs in the box
// and holds a placeholder; this process adds the key to its requests. Otherwise Claude Code runs on
// the user's login in a container of its own, and reaches the box only through cordon's tools.
// Either way the gates pass every container first, and the box's network policy stays as it is.
func (b *Box) StartAgent(ctx context.Context, options AgentOptions) (_ *Agent, err error) {
	choice, err := b.client.chooseAgent(ctx, options)
	if err != nil {
		return nil, err
	}
	_, record, state, err := b.load(ctx)
	if err != nil {
		return nil, err
	}
	a := &Agent{box: b, program: choice.program, launch: agent.Launch{
		Dir: policy.RepoDir, Scratch: path.Join(policy.TempDir, "cordon-agent-"+rand.Text()[:8]), Args: options.Args,
	}}
	if a.launch.Program, err = b.installAgent(ctx, choice, state.Settings); err != nil {
		return nil, err
	}
	if options.Worktree != "" {
		if a.launch.Dir, err = b.Worktree(ctx, options.Worktree); err != nil {
			return nil, err
		}
	}
	if a.log, err = network.OpenLog(b.client.home.NetworkLog(b.id)); err != nil {
		return nil, err
	}
	a.undo = append(a.undo, a.log.Close)
	place := agent.Surroundings{Dir: a.launch.Dir, Network: record.Network, WritableDeps: state.Settings.WritableDeps, Remote: choice.signedIn()}
	for _, grant := range keeper.RunAccess(record, state).Grants() {
		place.Reach = append(place.Reach, grant.Rule.String())
	}
	a.launch.Briefing = place.Briefing()

	if choice.signedIn() {
		err = a.startBesideLogin(ctx, state.Settings, options.Worktree)
	} else {
		err = a.startBroker(ctx, choice.key)
	}
	if err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

// Attach runs the agent's own interface until it ends, on a terminal of that size if one is given.
func (a *Agent) Attach(ctx context.Context, terminal *WindowSize, stdio Stdio) (Exit, error) {
	cmd, err := a.command(ctx, false)
	if err != nil {
		return Exit{}, err
	}
	if cmd.Terminal = terminal; terminal != nil {
		cmd.Env = append(cmd.Env, "TERM=xterm-256color")
		if a.connected != nil && stdio.Stdin != nil {
			// Claude Code shows its prompt first, and would give an early task to a model with no tools.
			stdio.Stdin = heldInput{Reader: stdio.Stdin, until: a.connected}
		}
	}
	return a.container.Exec(ctx, cmd, stdio)
}

// Run gives the agent a task and waits for it. A task that fails is a result, not an error.
func (a *Agent) Run(ctx context.Context, task AgentTask) (AgentResult, error) {
	if strings.TrimSpace(task.Prompt) == "" || task.Iterations < 0 || task.Idle < 0 {
		return AgentResult{}, fault.New(fault.Usage, "a task needs a prompt, and no negative limit").WithHint("say what the agent should do")
	}
	cmd, err := a.command(ctx, true)
	if err != nil {
		return AgentResult{}, err
	}
	history, err := agent.MarkHistory(ctx, a.box, a.launch.Dir)
	if err != nil {
		return AgentResult{}, err
	}
	running, stop := a.whileInBudget(ctx)
	defer stop()
	var result AgentResult
	if result.AgentOutcome, err = task.Run(running, a.program, a.container, cmd); err != nil {
		return result, err
	}
	if result.Success = result.Status == agent.Completed; a.broker != nil {
		result.Tokens = a.broker.Usage()
	}
	result.Commits, err = history.Since(ctx)
	return result, err
}

// Close ends the agent's way to the model. Its placeholder is then worth nothing.
func (a *Agent) Close() (err error) {
	for _, undo := range slices.Backward(a.undo) {
		err = errors.Join(err, undo())
	}
	a.undo = nil
	return err
}

func (a *Agent) command(ctx context.Context, headless bool) (Command, error) {
	launch := a.launch
	launch.Headless = headless
	start, err := a.program.Start(launch)
	if err != nil {
		return Command{}, err
	}
	return start.Command, start.Prepare(ctx, a.container)
}

// serve answers at a port of a container's loopback until Close, and returns the URL of that port.
func (a *Agent) serve(ctx context.Context, container link.Client, handler http.Handler) (string, error) {
	listener, err := container.Listen(ctx, link.Address{Net: "tcp", Addr: "127.0.0.1:0"})
	if err != nil {
		return "", err
	}
	server := agent.Serve(listener, handler)
	a.undo = append(a.undo, server.Close)
	return "http://" + listener.Addr().String(), nil
}
