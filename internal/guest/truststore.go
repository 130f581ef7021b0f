//go:build linux

package guest

import (
	"crypto/sha1"
	"encoding/binary"
	"encoding/pem"
	"os"
	"slices"
	"strconv"

	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/policy"
)

const javaTrustStore = policy.RunDir + "/ca.jks"

// trustForJava gives Java, which reads no PEM bundle, the host's certificates, and returns the
// variable that says where. Java announces that variable at each start, so only a box gets it.
func trustForJava(setup link.Setup) ([]string, error) {
	if setup.Role != policy.RoleBox || len(setup.CABundle) == 0 {
		return nil, nil
	}
	return []string{"JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=" + javaTrustStore}, os.WriteFile(javaTrustStore, keyStore(setup.CABundle), 0o444)
}

// keyStore writes PEM certificates in the JKS format, which every Java reads, under its usual password.
func keyStore(bundle []byte) []byte {
	const (
		magic, version, trustedCertificate = 0xfeedfeed, 2, 2
		passwordAndSalt                    = "\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00t" + "Mighty Aphrodite"
	)
	big := binary.BigEndian
	appendText := func(to []byte, text string) []byte { return append(big.AppendUint16(to, uint16(len(text))), text...) }
	var entries []byte
	count := 0
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		entries = appendText(big.AppendUint32(entries, trustedCertificate), strconv.Itoa(count))
		entries = appendText(big.AppendUint64(entries, 0), "X.509") // No date of creation.
		entries = append(big.AppendUint32(entries, uint32(len(block.Bytes))), block.Bytes...)
		count++
	}
	store := append(big.AppendUint32(big.AppendUint32(big.AppendUint32(nil, magic), version), uint32(count)), entries...)
	digest := sha1.Sum(slices.Concat([]byte(passwordAndSalt), store))
	return append(store, digest[:]...)
}
