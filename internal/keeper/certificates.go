package keeper

import (
	"encoding/pem"
	"os"
	"sync"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/text"
)

// hostCertificates returns what the host trusts, so that containers work on networks that re-sign TLS.
var hostCertificates = sync.OnceValues(func() ([]byte, error) {
	if path := os.Getenv("SSL_CERT_FILE"); path != "" {
		bundle, err := os.ReadFile(path)
		if err != nil {
			return nil, fault.New(fault.Usage, "cannot read SSL_CERT_FILE: %w", err).WithHint("point it at a PEM bundle, or unset it")
		}
		return certificatesIn(bundle), nil
	}
	// crypto/x509 knows these places too, but will not give its roots back.
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if bundle, err := os.ReadFile(path); err == nil {
			return certificatesIn(bundle), nil
		}
	}
	return nil, nil
})

// certificatesIn drops all else from a bundle: people keep a private key in the same file.
func certificatesIn(bundle []byte) (certificates []byte) {
	for block, rest := pem.Decode(text.Decode(bundle)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates
}
