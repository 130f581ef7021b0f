package toolchain

import (
	"context"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/policy"
)

// AptSources asks apt for the URLs of its repositories.
func AptSources(ctx context.Context, root link.Runner) ([]string, error) {
	targets, err := link.Output(ctx, root, apt("indextargets", "--no-release-info", "--format", "$(REPO_URI)"), nil)
	return strings.Fields(string(targets)), err
}

// AptInstall installs Debian packages, and leaves no index or download behind.
func AptInstall(ctx context.Context, root link.Runner, packages ...string) error {
	for _, command := range []link.Command{
		apt("update", "--error-on=any"),
		apt(slices.Concat([]string{"install", "--no-install-recommends", "--"}, packages)...),
		apt("clean"),
		{Args: []string{"find", "/var/lib/apt/lists", "-type", "f", "-delete"}},
	} {
		if err := link.Run(ctx, root, command, nil, nil); err != nil {
			return err
		}
	}
	return nil
}

func apt(args ...string) link.Command {
	options := []string{
		"apt-get", "-qq",
		"-o", "Acquire::Retries=3",
		"-o", "Acquire::https::CAInfo=" + policy.CABundle,
		// A build that is cut short is thrown away, so nothing needs to reach the disk safely.
		"-o", "Dpkg::Options::=--force-unsafe-io",
	}
	return link.Command{Args: append(options, args...), Env: []string{"DEBIAN_FRONTEND=noninteractive"}}
}
