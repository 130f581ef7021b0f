//go:build prebuiltguest

package guestbin

import "embed"

// The Makefile writes these just before it builds cordon.
//
//go:embed prebuilt/guest-*
var prebuilt embed.FS
