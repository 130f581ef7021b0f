package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/internal/testenv"
	"github.com/cordon/cordon/internal/testenv/githttp"
)

// netTLSSite serves a handler as site.invalid, and returns its address and the file of its own CA.
func netTLSSite(t *testing.T, handler http.Handler) (address, bundle string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{DNSNames: []string{"site.invalid"}, NotAfter: time.Now().Add(time.Hour), NotBefore: time.Now().Add(-time.Hour), IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = "site.invalid"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	testenv.Files{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))}.Write(t, dir)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), filepath.Join(dir, "ca.pem")
}

// netTunnelTo is a proxy whose every tunnel leads to one address.
func netTunnelTo(address string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") == "" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		if server, err := net.Dial("tcp", address); err == nil {
			client, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			link.Relay(client.(link.Conn), server.(link.Conn))
		}
	}
}

func TestACompanyNetworkNeedsNoSetUp(t *testing.T) {
	t.Parallel()
	env, root := testenv.New(t), t.TempDir()
	git, err := githttp.Handler(root)
	if err == nil {
		err = os.Symlink(testenv.NewRepo(t, testenv.Files{"a": ""}).Dir, filepath.Join(root, "repo.git"))
	}
	if err != nil {
		t.Fatal(err)
	}
	site, bundle := netTLSSite(t, git)
	proxy := testenv.Serve(t, netTunnelTo(site))
	env = env.With("HTTPS_PROXY=" + strings.Replace(proxy.URL, "://", "://me:made-up-password@", 1))
	const url = "https://site.invalid/repo.git"
	env.Cordon(t, "create", url).Want(t, 1, "certificate")

	env = env.With("SSL_CERT_FILE=" + bundle)
	box := env.Create(t, url, "--network", "allowlist", "--allow", "site.invalid", "--allow", "front.invalid")
	env.Sh(t, box, "git fetch && "+netNoProxy+"git fetch && curl -fsS "+url+"/HEAD").Want(t, 0, "refs/heads/main")
	env.Sh(t, box, netNoProxy+"! curl -fsS --connect-to ::front.invalid: "+url+"/HEAD").Want(t, 0, "TLS asked for another name")
	env.Sh(t, box, "! env | grep made-up-password").Want(t, 0)
}
