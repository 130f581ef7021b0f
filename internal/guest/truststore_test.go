//go:build linux

package guest

import (
	"encoding/pem"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestJavaReadsTheKeyStore(t *testing.T) {
	keytool, err := exec.LookPath("keytool")
	if err != nil {
		t.Skip("needs Java's keytool")
	}
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	store := filepath.Join(t.TempDir(), "ca.jks")
	if err := os.WriteFile(store, keyStore([]byte("# a comment\n"+certificate+certificate)), 0o600); err != nil {
		t.Fatal(err)
	}
	listed, err := exec.Command(keytool, "-list", "-keystore", store, "-storepass", "changeit").CombinedOutput()
	if err != nil || strings.Count(string(listed), "trustedCertEntry") != 2 {
		t.Errorf("keytool said %s, %v", listed, err)
	}
}
