// Package githttp serves git repositories over HTTP with git's own backend.
package githttp

import (
	"net/http"
	"net/http/cgi"
	"os/exec"
)

// GitVars give the host's git an author, and keep it from the machine's settings and from asking.
var GitVars = []string{
	"GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
	"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.invalid",
	"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.invalid",
}

// Handler serves every repository under root, bare or not, for reading. Like the forges, it
// serves partial clones and any commit by its id.
func Handler(root string) (http.Handler, error) {
	git, err := exec.LookPath("git")
	if err != nil {
		return nil, err
	}
	backend := &cgi.Handler{
		Path: git,
		Args: []string{"-c", "uploadpack.allowFilter=true", "-c", "uploadpack.allowAnySHA1InWant=true", "http-backend"},
		Dir:  root,
		Env:  []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Package cgi refuses a chunked body, which the backend reads to its end with no trouble.
		r = r.Clone(r.Context())
		r.TransferEncoding = nil
		backend.ServeHTTP(w, r)
	}), nil
}
