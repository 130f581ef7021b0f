package testenv

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv/githttp"
)

// Repo is a git working tree on the host, on the branch main.
type Repo struct {
	Dir string
	// URL is where it is served, if it is. Commits, branches and tags show there at once.
	URL string
}

// NewRepo makes a repository of one commit, and does not serve it.
func NewRepo(t testing.TB, files Files) *Repo {
	t.Helper()
	return initRepo(t, filepath.Join(t.TempDir(), "repo"), files)
}

// ServeRepo makes a repository of one commit, on a server of its own.
func ServeRepo(t testing.TB, files Files) *Repo {
	t.Helper()
	return NewGitServer(t).Repo(t, "repo", files)
}

func initRepo(t testing.TB, dir string, files Files) *Repo {
	t.Helper()
	check(t, os.MkdirAll(dir, 0o755))
	repo := &Repo{Dir: dir}
	repo.Git(t, "init", "--quiet", "--initial-branch=main")
	repo.Commit(t, files)
	return repo
}

// Commit writes the files, commits everything in Dir, ignored or not, and returns the commit's id.
func (r *Repo) Commit(t testing.TB, files Files) string {
	t.Helper()
	files.Write(t, r.Dir)
	r.Git(t, "add", "--all", "--force")
	r.Git(t, "-c", "gc.auto=0", "commit", "--quiet", "--allow-empty", "--message", "Change files")
	return r.Git(t, "rev-parse", "HEAD")
}

// Git runs git in the repository, which must succeed, and returns its stdout, trimmed.
func (r *Repo) Git(t testing.TB, args ...string) string {
	t.Helper()
	cmd := command(t, "git", args...)
	cmd.Dir = r.Dir
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, githttp.GitVars...)
	return strings.TrimSpace(run(t, cmd).Want(t, 0).Stdout)
}

// GitServer serves repositories over HTTP on loopback.
type GitServer struct {
	*Server

	root string
}

// NewGitServer starts a server that anyone may read.
func NewGitServer(t testing.TB) *GitServer {
	t.Helper()
	return newGitServer(t, func(*http.Request) bool { return true })
}

// NewPrivateGitServer starts a server that asks for a user and password.
func NewPrivateGitServer(t testing.TB, user, password string) *GitServer {
	t.Helper()
	return newGitServer(t, func(r *http.Request) bool {
		gotUser, gotPassword, _ := r.BasicAuth()
		return gotUser == user && gotPassword == password
	})
}

func newGitServer(t testing.TB, allowed func(*http.Request) bool) *GitServer {
	t.Helper()
	root := t.TempDir()
	backend, err := githttp.Handler(root)
	check(t, err)
	return &GitServer{root: root, Server: Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !allowed(r) {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))}
}

// Repo makes a repository of one commit at /NAME.git. The name may hold slashes.
func (s *GitServer) Repo(t testing.TB, name string, files Files) *Repo {
	t.Helper()
	repo := initRepo(t, filepath.Join(s.root, name+".git"), files)
	repo.URL = s.URL + "/" + name + ".git"
	return repo
}

// Link serves an existing repository, bare or not, at /NAME.git and returns that URL.
func (s *GitServer) Link(t testing.TB, name, dir string) string {
	t.Helper()
	check(t, os.Symlink(dir, filepath.Join(s.root, name+".git")))
	return s.URL + "/" + name + ".git"
}
