package box_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/cordon/cordon/box"
	"github.com/cordon/cordon/policy"
)

// project could as well be a git URL, such as github.com/expressjs/express.
const project = "../examples/countdown"

// The builtin builder needs nothing but Docker.
var options = box.CreateOptions{Settings: policy.Settings{Builder: policy.Builtin}}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// Open a project with its dependencies, run its tests offline, and remove the box.
func Example() {
	ctx := context.Background()
	client, err := box.NewClient(box.Options{})
	check(err)
	b, err := client.Create(ctx, project, options)
	check(err)

	limited, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	exit, err := b.Exec(limited, box.Command{Args: []string{"npm", "test"}}, box.Stdio{Stdout: io.Discard})
	check(err)
	fmt.Println("the tests exited with", exit.Code)

	_, err = b.Close(ctx)
	check(err)
}

// Let an agent work unattended, and collect its commits. It needs ANTHROPIC_API_KEY, which never
// enters the box.
func ExampleBox_StartAgent() {
	ctx := context.Background()
	client, err := box.NewClient(box.Options{})
	check(err)
	b, err := client.Create(ctx, project, options)
	check(err)

	agent, err := b.StartAgent(ctx, box.AgentOptions{Name: "claude"})
	check(err)
	result, err := agent.Run(ctx, box.AgentTask{Prompt: "Write a NOTES.md, and commit it."})
	check(err)
	check(agent.Close())
	for _, commit := range result.Commits {
		// Text from a box is hostile, and %q keeps it from acting on the terminal.
		fmt.Printf("commit %q\n", commit.Subject)
	}

	// With Into and no Patch, the commits would become a branch in that checkout.
	pulled, err := b.Pull(ctx, box.PullOptions{Patch: func(patch io.Reader) error {
		file, err := os.CreateTemp("", "*.patch")
		if err != nil {
			return err
		}
		_, err = io.Copy(file, patch)
		return errors.Join(err, file.Close())
	}})
	check(err)
	for _, file := range pulled.Files {
		fmt.Printf("%s %q\n", file.Status, file.Path)
	}

	kept, err := b.Close(ctx)
	check(err)
	fmt.Println("work is left:", kept != "")
}

// Close keeps a volume that holds work, and another box can carry on with it.
func ExampleBox_Close() {
	ctx := context.Background()
	client, err := box.NewClient(box.Options{})
	check(err)
	first, err := client.Create(ctx, project, options)
	check(err)
	_, err = first.Exec(ctx, box.Command{Args: []string{"touch", "draft.md"}}, box.Stdio{})
	check(err)
	volume, err := first.Close(ctx)
	check(err)

	second, err := client.Create(ctx, "", box.CreateOptions{Volume: volume})
	check(err)
	changes, err := second.Diff(ctx, box.DiffOptions{})
	check(err)
	fmt.Printf("%q\n", changes.Files)

	_, err = second.Destroy(ctx, box.DestroyOptions{Force: true})
	check(err)
}
