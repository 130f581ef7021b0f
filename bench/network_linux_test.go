package bench

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
	"github.com/cordon/cordon/network"
)

func BenchmarkGatewayInstall(b *testing.B) {
	project := newWebProject(b)
	major, _, _ := strings.Cut(project.env.Run(b, "node", "--version").Want(b, 0).Stdout, ".")
	project.repo.Commit(b, testenv.Files{".nvmrc": major})
	box := project.env.Create(b, project.repo.URL, "--network", "allowlist", "--allow", "@registries")
	var dir, cache string
	compare(b, row{
		job: "`npm ci` in an allowlist box, empty cache", runs: 5, must: 1 / 1.2, goal: 1,
		cordon: side{
			before: func() { project.env.Sh(b, box, "rm -rf ~/job ~/cache; mkdir ~/job; cp package*.json ~/job").Want(b, 0) },
			run: func() {
				project.env.Sh(b, box, "cd ~/job && npm ci --cache ~/cache --no-audit --no-fund --no-update-notifier").Want(b, 0, "added")
			},
		},
		baseline: side{
			name: "the same on the host",
			before: func() {
				dir, cache = b.TempDir(), b.TempDir()
				project.repo.Git(b, "clone", "--quiet", ".", dir)
			},
			run: func() { hostNPM(b, project.env.In(dir), "ci", "--cache", cache) },
		},
	})
}

// allowlistBox is a Node box that may reach one server on the host.
func allowlistBox(b *testing.B, handler http.HandlerFunc) (env *testenv.Env, box, url string) {
	b.Helper()
	env = testenv.New(b)
	url = strings.Replace(testenv.Serve(b, handler).URL, "127.0.0.1", network.HostAlias, 1)
	repo := testenv.ServeRepo(b, testenv.Files{"package.json": "{}"})
	return env, env.Create(b, repo.URL, "--network", "allowlist", "--allow", strings.TrimPrefix(url, "http://")), url
}

// BenchmarkGatewayConnections has a server that answers nobody until all are connected at once.
func BenchmarkGatewayConnections(b *testing.B) {
	const parallel = 200
	var arrived atomic.Int32
	var round atomic.Pointer[chan struct{}]
	env, box, url := allowlistBox(b, func(_ http.ResponseWriter, r *http.Request) {
		all := *round.Load()
		if arrived.Add(1)%parallel == 0 {
			close(all)
		}
		select {
		case <-all:
		case <-r.Context().Done():
		}
	})
	script := fmt.Sprintf(`Promise.all(Array.from({length: %d}, () => fetch(%q))).then(all => console.log(all.filter(r => r.ok).length))`, parallel, url)
	alone(b, fmt.Sprint(parallel, " connections held open at once through the gateway, Node's start included"), 5, side{
		before: func() { round.Store(new(make(chan struct{}))) },
		run:    func() { env.Cordon(b, "exec", box, "--", "node", "-e", script).Want(b, 0, fmt.Sprint(parallel)) },
	})
}

func BenchmarkGatewayDownload(b *testing.B) {
	chunk := make([]byte, 1<<20)
	env, box, url := allowlistBox(b, func(w http.ResponseWriter, _ *http.Request) {
		for range 256 {
			_, _ = w.Write(chunk)
		}
	})
	alone(b, "download 256 MiB through the gateway", 3, side{
		run: func() { env.Must(b, "exec", box, "--", "curl", "-fsS", "--noproxy", "*", "-o", "/dev/null", url) },
	})
}

// flood takes more connections than it may have, reads nothing from them, leaves a request unfinished
// on each, and looks up new names as fast as it can.
const flood = `
const {hostname, port} = new URL(process.argv[1]), head = 'GET / HTTP/1.1\r\nHost: ' + hostname + '\r\n'
for (let i = 0; i < 2000; i++) require('net').connect(port, hostname).on('error', () => {}).write(head + '\r\n' + head + 'A: ' + 'a'.repeat(30000))
let n = 0
const ask = () => require('dns').resolve4(n++ + '.' + 'a'.repeat(60) + '.invalid', ask)
for (let i = 0; i < 32; i++) ask()
setTimeout(() => console.log('flooded'), 10000)
`

func BenchmarkGatewayFlood(b *testing.B) {
	env, box, url := allowlistBox(b, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, strings.Repeat("a", 32<<10))
		}
	})
	keeper := strings.TrimSpace(env.Run(b, "pgrep", "--full", "^cordon-keeper .*"+env.CordonHome).Want(b, 0).Stdout)
	flooding := env.Command(b, "cordon", "exec", box, "--", "node", "-e", flood, url)
	printed, err := flooding.StdoutPipe()
	if err != nil || flooding.Start() != nil || !bufio.NewScanner(printed).Scan() {
		b.Fatal("the flood did not run: ", err)
	}
	peak, err := megabytes("/proc/"+keeper+"/status", "VmHWM")
	must(b, err)
	figure(b, "peak memory of the keeper while its box floods the gateway (RSS)", peak, 100, 100, "MB")
}
