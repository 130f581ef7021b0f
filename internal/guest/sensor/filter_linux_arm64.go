package sensor

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

// sysOpen matches no call: arm64 has only openat.
const sysOpen = -1

func archRules() []rule { return nil }
