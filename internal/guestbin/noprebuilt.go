//go:build !prebuiltguest

package guestbin

import "embed"

var prebuilt embed.FS
