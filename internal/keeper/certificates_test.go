package keeper

import "testing"

func TestOnlyCertificatesLeaveTheHostsBundle(t *testing.T) {
	const certificate = "-----BEGIN CERTIFICATE-----\nY2VydA==\n-----END CERTIFICATE-----\n"
	saved := "\ufeff" + certificate + "# a note\r\n-----BEGIN PRIVATE KEY-----\r\nbWFkZSB1cA==\r\n-----END PRIVATE KEY-----\r\n" + certificate
	if got := string(certificatesIn([]byte(saved))); got != certificate+certificate {
		t.Errorf("got %q", got)
	}
}
