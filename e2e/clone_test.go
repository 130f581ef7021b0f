package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

const (
	cloneToken      = "made-up-token-7c1e"
	cloneLFSContent = "a large file"
)

// cloneWithLFS puts an LFS server for one object in front of a git server, and returns its URL.
func cloneWithLFS(t *testing.T, git *testenv.GitServer, object string) string {
	backend, err := url.Parse(git.URL)
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/", httputil.NewSingleHostReverseProxy(backend))
	mux.HandleFunc("/stored", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, cloneLFSContent) })
	mux.HandleFunc("/app.git/info/lfs/objects/batch", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"objects":[{"oid":%q,"size":%d,"actions":{"download":{"href":"http://%s/stored"}}}]}`, object, len(cloneLFSContent), r.Host)
	})
	return testenv.Serve(t, mux).URL
}

func TestPrivateRepositoryWithSubmoduleAndLFS(t *testing.T) {
	t.Parallel()
	env, git := testenv.New(t), testenv.NewPrivateGitServer(t, "me", cloneToken)
	object := fmt.Sprintf("%x", sha256.Sum256([]byte(cloneLFSContent)))
	lib := git.Repo(t, "lib", testenv.Files{"a": "the library"})
	app := git.Repo(t, "app", testenv.Files{
		".gitmodules":    "[submodule \"lib\"]\npath = lib\nurl = ../lib.git\n",
		".gitattributes": "*.bin filter=lfs -text\n",
		"large.bin":      fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", object, len(cloneLFSContent)),
	})
	app.Git(t, "update-index", "--add", "--cacheinfo", "160000,"+lib.Git(t, "rev-parse", "HEAD")+",lib")
	app.Git(t, "commit", "-qm", "Add the library")
	server := cloneWithLFS(t, git, object)
	signedIn := strings.Replace(server, "://", "://me:"+cloneToken+"@", 1)

	env.Cordon(t, "create", server+"/app.git").Want(t, 4, "no credential")
	env.Cordon(t, "create", signedIn+"/app.git", "--ref", "nope").Want(t, 3, "nope", "main")
	shown := env.Cordon(t, "create", signedIn+"/app.git/tree/main", "--name", "part", "--submodules", "--verbose").
		Want(t, 0, "1 Git LFS file was left out", "left out the submodule lib", "--trust-url "+server+"/lib.git").String()
	shown = strings.SplitN(shown, "\n", 2)[1] // Its first line is the command as it was typed.
	if strings.Contains(strings.Join(git.Requests(), " "), "lib.git") {
		t.Error("the submodule's server was reached without approval")
	}

	testenv.Files{".gitconfig": "[credential]\nhelper = \"!echo username=me; echo password=" + cloneToken + "; :\"\n"}.Write(t, env.Home)
	env.Create(t, server+"/app.git", "--name", "whole", "--submodules", "--lfs", "--trust-url", server+"/lib.git")
	env.Sh(t, "whole", "cat lib/a large.bin").Want(t, 0, "the library"+cloneLFSContent)
	if foreign := env.Sh(t, "whole", "git status --porcelain; find /work/repo ! -user cordon").Want(t, 0).Stdout; foreign != "" {
		t.Errorf("these are changed, or not the user's: %s", foreign)
	}

	for _, name := range []string{"part", "whole"} {
		shown += env.Sh(t, name, "env; find .git ~ /tmp /run -type f -exec cat {} +").Stdout + env.Must(t, "inspect", name, "--json")
	}
	owned := testenv.Owned(t, env.Owner())
	shown += testenv.Docker(t, append(append([]string{"inspect"}, owned.Containers...), owned.Volumes...)...)
	if shown += fmt.Sprint(testenv.ReadFiles(t, env.CordonHome)); strings.Contains(shown, cloneToken) {
		t.Error("the token was kept or shown")
	}
}

// The source package's tests meet the real ssh. This one carries its stream into a real container.
func TestSSHRunsOnTheHost(t *testing.T) {
	t.Parallel()
	env, repo := testenv.New(t), testenv.NewRepo(t, testenv.Files{"a": "over ssh"})
	testenv.Files{"ssh": "#!/bin/sh\nfor last; do :; done\nexec git shell -c \"$last\"\n"}.Write(t, env.Home)
	box := env.With("GIT_SSH_COMMAND="+env.Home+"/ssh").Create(t, "git@forge.invalid:"+repo.Dir)
	env.Sh(t, box, "cat a; git remote get-url origin").Want(t, 0, "over sshgit@forge.invalid:")
	netLogged(t, env, box, "clone", "forge.invalid:22", true)
}
