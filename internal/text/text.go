// Package text turns the bytes of a saved file into UTF-8.
package text

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode drops a byte-order mark, and reads UTF-16 where the mark says so. Other bytes pass unchanged.
func Decode(saved []byte) []byte {
	// These decoders replace bad input rather than fail.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	return decoded
}
