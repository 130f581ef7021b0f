package e2e

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// engineProxy stands between one user and the engine, so that a test can act at any request.
type engineProxy struct {
	// intercept sees each request first, and may keep it from the engine by returning false.
	intercept atomic.Pointer[func() bool]
	// changing counts the requests under way that can change what the engine holds.
	changing atomic.Int32
}

// throughEngineProxy returns a user whose commands and keepers all go through the proxy.
func throughEngineProxy(t *testing.T) (*testenv.Env, *engineProxy) {
	t.Helper()
	env := testenv.New(t)
	engine, local := strings.CutPrefix(strings.TrimSpace(env.Run(t, "printenv", "DOCKER_HOST").Stdout), "unix://")
	if !local {
		t.Skip("needs an engine on a unix socket")
	}
	socket := filepath.Join(testenv.ShortTempDir(t), "engine")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	forward := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "engine" },
		Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", engine) }},
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	proxy := &engineProxy{}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/attach") && !strings.HasSuffix(r.URL.Path, "/wait") {
			proxy.changing.Add(1)
			defer proxy.changing.Add(-1)
			// The engine finishes what it was asked, whatever becomes of the caller.
			lasting, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
			defer cancel()
			r = r.WithContext(lasting)
		}
		if intercept := proxy.intercept.Load(); intercept != nil && !(*intercept)() {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	})}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	t.Cleanup(func() { _ = server.Close() })
	return env.With("DOCKER_HOST=unix://" + socket), proxy
}

// keepersOf returns the process ids of one user's keepers, by box.
func keepersOf(t *testing.T, env *testenv.Env) map[string]int {
	t.Helper()
	processes, err := os.ReadDir("/proc")
	if err != nil {
		t.Skip("finds keepers through /proc")
	}
	keepers := map[string]int{}
	for _, process := range processes {
		line, _ := os.ReadFile(filepath.Join("/proc", process.Name(), "cmdline")) // It may have ended.
		args := strings.Split(string(line), "\x00")
		if pid, err := strconv.Atoi(process.Name()); err == nil && len(args) > 2 &&
			args[0] == "cordon-keeper" && args[2] == filepath.Join(env.CordonHome, "state") {
			keepers[args[1]] = pid
		}
	}
	return keepers
}

func killKeepersOf(t *testing.T, env *testenv.Env) {
	t.Helper()
	for _, pid := range keepersOf(t, env) {
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil && !errors.Is(err, syscall.ESRCH) {
			t.Error(err)
		}
	}
}
