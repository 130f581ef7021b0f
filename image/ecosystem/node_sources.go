package ecosystem

import (
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync"
)

var nodeGitSpec = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(git(\+\w+)?:|git@|github:|gitlab:|bitbucket:|gist:|exec:|\w[\w.-]*/[\w.-]+(#.*)?$|https?://.*\.git(#.*)?$)`)
})

// nodeLockedSource fits where npm, yarn 1 and pnpm record a URL.
var nodeLockedSource = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:resolved"?:? "|[{,] ?(?:tarball|repo): )((?:git|http)[^\s",}]+)`)
})

// checkSources names a dependency that the policy rules out, before the manager spends minutes on retries.
func (n nodeInstall) checkSources() error {
	for _, manifest := range n.workspace.own() {
		for name, spec := range manifest.dependencies() {
			if err := n.checkSource(name, spec); err != nil {
				return err
			}
		}
	}
	for _, match := range nodeLockedSource().FindAllSubmatch(n.lock, -1) {
		// A registry keeps a package's tarballs at NAME/-/FILE.
		packageURL, _, _ := strings.Cut(string(match[1]), "/-/")
		if err := n.checkSource(path.Base(packageURL), string(match[1])); err != nil {
			return err
		}
	}
	return nil
}

func (n nodeInstall) checkSource(name, spec string) error {
	if nodeGitSpec().MatchString(spec) {
		return NeedsCode(name, "is a git dependency")
	}
	if address, err := url.Parse(spec); err == nil && strings.HasPrefix(address.Scheme, "http") && !n.Reaches(spec) {
		return NeedsHost(name, address.Host)
	}
	return nil
}
