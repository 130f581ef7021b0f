// Command serve offers a copy of a folder as a git repository on loopback, for as long as a
// command runs. The command finds the URL in REPO.
//
//	go run ./scripts/serve DIR COMMAND [ARG...]
package main

import (
	"errors"
	"fmt"
	"log"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"

	"github.com/cordon/cordon/internal/testenv/githttp"
)

// usualAddress is used when it is free. The same URL lets cordon reuse the dependency image.
const usualAddress = "127.0.0.1:18418"

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: serve DIR COMMAND [ARG...]")
	}
	// An interrupt reaches the command too. Outliving it lets the copy be removed.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	if err := serve(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal("serve: ", err)
	}
}

func serve(dir string, command []string) (err error) {
	root, err := os.MkdirTemp("", "cordon-serve")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(root)) }()

	name := filepath.Base(dir) + ".git"
	if err := commitCopy(dir, filepath.Join(root, name)); err != nil {
		return err
	}
	handler, err := githttp.Handler(root)
	if err != nil {
		return err
	}
	server := httptest.NewUnstartedServer(handler)
	if usual, err := net.Listen("tcp", usualAddress); err == nil {
		server.Listener.Close()
		server.Listener = usual
	}
	server.Start()
	defer server.Close()

	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "REPO="+server.URL+"/"+name)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}

func commitCopy(from, to string) error {
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		return err
	}
	cmd := exec.Command("sh", "-ec", "git init --initial-branch=main; git add --all; git commit --message 'Add the project'")
	cmd.Dir, cmd.Env = to, append([]string{"PATH=" + os.Getenv("PATH")}, githttp.GitVars...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("commit %s: %w: %s", from, err, output)
	}
	return nil
}
