package box

import (
	"context"
	"io"
	"strings"

	"github.com/cordon/cordon/driver"
	"github.com/cordon/cordon/image"
	"github.com/cordon/cordon/internal/agent"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/network/broker"
	"github.com/cordon/cordon/policy"
)

// agentChoice is AgentOptions, checked, with the credential that they come to.
type agentChoice struct {
	program agent.Agent
	release agent.Release
	// key is empty with a subscription.
	key broker.Config
}

func (c agentChoice) signedIn() bool { return c.key.Key == "" }

// CheckAgent reports what would keep an agent from running on any box, such as a missing
// credential. It installs nothing.
func (c *Client) CheckAgent(ctx context.Context, options AgentOptions) error {
	_, err := c.chooseAgent(ctx, options)
	return err
}

func (c *Client) chooseAgent(ctx context.Context, options AgentOptions) (choice agentChoice, err error) {
	if choice, err = c.agentRelease(ctx, options); err != nil {
		return choice, err
	}
	if !options.Subscription {
		if choice.key, err = agent.HostKey(choice.program, options.Args); err != nil {
			return choice, err
		}
		choice.key.Budget = options.Budget
	}
	if !choice.signedIn() {
		return choice, nil
	}
	if has, err := c.hasLogin(ctx); err != nil {
		return choice, err
	} else if !has || choice.release.Agent != agent.Claude {
		return choice, agent.NoCredential(choice.release.Agent, choice.program)
	}
	if options.Budget != 0 {
		return choice, fault.New(fault.Usage, "a budget needs an API key: cordon does not see a subscription's traffic").
			WithHint("leave out --budget and CORDON_AGENT_BUDGET, and bound the run with `-- --max-turns N`")
	}
	choice.program = agent.SignedIn{}
	_, err = choice.program.Start(agent.Launch{Args: options.Args})
	return choice, err
}

func (c *Client) agentRelease(ctx context.Context, options AgentOptions) (agentChoice, error) {
	program, err := agent.Named(options.Name)
	if err != nil {
		return agentChoice{}, err
	}
	if options.Budget < 0 {
		return agentChoice{}, fault.New(fault.Usage, "the budget must not be negative").WithHint("give a number of tokens")
	}
	d, err := c.driver()
	if err != nil {
		return agentChoice{}, err
	}
	engine, err := d.Engine(ctx)
	if err != nil {
		return agentChoice{}, err
	}
	release := program.Release(agent.Arch(engine.Arch), options.Version)
	return agentChoice{program: program, release: release}, release.Validate()
}

// InstallAgent puts an agent where this box, and every other on the engine, can run it. No image
// changes, and it needs no credential. StartAgent does the same on first use.
func (b *Box) InstallAgent(ctx context.Context, options AgentOptions) error {
	choice, err := b.client.agentRelease(ctx, options)
	if err != nil {
		return err
	}
	_, _, state, err := b.load(ctx)
	if err != nil {
		return err
	}
	_, err = b.installAgent(ctx, choice, state.Settings)
	return err
}

// installAgent returns the program's path. Asking the box first saves a container; it also runs the
// gates. A box that lies gains nothing, as the program would only fail to start.
func (b *Box) installAgent(ctx context.Context, choice agentChoice, settings policy.Settings) (string, error) {
	program := choice.release.Path()
	exit, err := b.Exec(ctx, Command{Args: []string{"test", "-x", program}}, Stdio{})
	if err != nil || exit.Code == 0 {
		return program, err
	}
	return program, b.client.installRelease(ctx, choice.release, settings)
}

func (c *Client) installRelease(ctx context.Context, release agent.Release, settings policy.Settings) error {
	d, err := c.driver()
	if err != nil {
		return err
	}
	maker := image.Maker{Driver: d, Home: c.home, Settings: settings, Report: c.progress}
	base, err := maker.Base(ctx)
	if err != nil {
		return err
	}
	unlock, err := c.home.Lock(ctx, "agent-"+strings.ToLower(release.Folder()))
	if err != nil {
		return err
	}
	defer unlock()
	done := func() {}
	if _, err := d.AddTool(ctx, base.ID, driver.Tool{Name: release.Folder(), Write: func(archive io.Writer) error {
		if release.SHA512 == "" {
			c.progress.Warn("cordon was not tested with " + release.Spec() + ", and has no digest to check it against")
		}
		done = c.progress.Step("install " + release.Agent + " " + release.Version + ", once for this engine")
		return maker.FromNPM(ctx, func(ctx context.Context, clean link.Runner, registry string) error {
			return release.Download(ctx, clean, registry, archive)
		})
	}}); err != nil {
		return err
	}
	done()
	return nil
}
