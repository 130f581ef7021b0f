package network

import (
	"net"
	"net/netip"
	"sync"
)

// block is a range of addresses that are not the public internet.
type block struct {
	prefix netip.Prefix
	what   string
	// needs is the trust that reaches it with no rule for the range.
	needs trust
	// closed blocks lead to this machine or to no machine, and no range rule opens them.
	closed bool
}

// specialBlocks follows IANA's special-purpose address registries. The first match counts.
var specialBlocks = sync.OnceValue(func() []block {
	var blocks []block
	add := func(like block, prefixes ...string) {
		for _, prefix := range prefixes {
			like.prefix = netip.MustParsePrefix(prefix)
			blocks = append(blocks, like)
		}
	}
	add(block{what: "this machine's loopback", needs: trustPrivate, closed: true}, "127.0.0.0/8", "::1/128", "0.0.0.0/8", "::/128")
	add(block{what: "a multicast address", needs: trustPrivate, closed: true}, "224.0.0.0/4", "ff00::/8")
	add(block{what: "a documentation or benchmarking address", needs: trustNamed},
		"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "198.18.0.0/15", "2001:db8::/32", "3fff::/20", "2001:2::/48")
	add(block{what: "a private address", needs: trustPrivate}, "10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")
	add(block{what: "a link-local address", needs: trustPrivate}, "169.254.0.0/16", "fe80::/10")
	add(block{what: "a reserved address", needs: trustPrivate},
		"192.0.0.0/24", "192.31.196.0/24", "192.52.193.0/24", "192.88.99.0/24", "192.175.48.0/24", "240.0.0.0/4",
		"168.63.129.16/32", // Azure's host services: public by its number, but local to each machine.
		"2001::/23", "2002::/16", "2620:4f:8000::/48",
		"::/3", "4000::/2", "8000::/1") // All of IPv6 but the global range.
	return blocks
})

// classify returns the block of an address, and false for a public one.
func classify(address netip.Addr, subnets []netip.Prefix) (block, bool) {
	for _, special := range specialBlocks() {
		if special.prefix.Contains(address) {
			return special, true
		}
	}
	for _, subnet := range subnets {
		if subnet.Contains(address) {
			return block{prefix: subnet, what: "on this machine's own network", needs: trustPrivate}, true
		}
	}
	return block{}, false
}

// translated returns the IPv4 address that a NAT64 address leads to, and any other as it is.
func translated(address netip.Addr) netip.Addr {
	if bytes := address.As16(); [12]byte(bytes[:12]) == [12]byte{0, 0x64, 0xff, 0x9b} {
		return netip.AddrFrom4([4]byte(bytes[12:]))
	}
	return address
}

func hostSubnets() ([]netip.Prefix, error) {
	addresses, err := net.InterfaceAddrs()
	var subnets []netip.Prefix
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			subnets = append(subnets, prefix.Masked())
		}
	}
	return subnets, err
}
