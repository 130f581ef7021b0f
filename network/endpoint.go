// Package network is the gateway: the only way out of a container. It decides by host name, dials
// the address that it checked, and records every request.
package network

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/cordon/cordon/internal/fault"
)

// HostAlias is the name by which a box, once a rule allows it, reaches the host's loopback.
const HostAlias = "host.cordon.internal"

const (
	portSSH   = 22
	portHTTP  = 80
	portHTTPS = 443
	portGit   = 9418

	maxName  = 253
	maxLabel = 63
)

// Endpoint is a host and a TCP port. Host is a name, or an address without brackets.
type Endpoint struct {
	Host string `json:"host"`
	Port uint16 `json:"port"`
}

func (e Endpoint) String() string { return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) }

// ParseEndpoint reads HOST:PORT, or HOST for port 443.
func ParseEndpoint(text string) (Endpoint, error) {
	host, port, err := splitPort(text)
	if err != nil {
		return Endpoint{}, err
	}
	host, err = normalize(host)
	return Endpoint{Host: host, Port: cmp.Or(port, portHTTPS)}, err
}

// EndpointOf returns the server that a URL names. Its errors never quote the URL, which may hold a token.
func EndpointOf(address string) (Endpoint, error) {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || parsed.Host == "" {
		return Endpoint{}, errors.New("not a URL of the form https://HOST/PATH")
	}
	if parsed.Port() != "" {
		return ParseEndpoint(parsed.Host)
	}
	// Package managers prefix the transport, as in sparse+https and git+ssh.
	transport := parsed.Scheme[strings.LastIndex(parsed.Scheme, "+")+1:]
	port, known := map[string]uint16{"http": portHTTP, "https": portHTTPS, "ssh": portSSH, "git": portGit}[transport]
	if !known {
		return Endpoint{}, fmt.Errorf("the scheme %q is not http, https, ssh or git", parsed.Scheme)
	}
	host, err := normalize(parsed.Hostname())
	return Endpoint{Host: host, Port: port}, err
}

// MirrorOf returns the server of a registry that the user configured.
func MirrorOf(address string) (Endpoint, error) {
	if parsed, err := url.Parse(strings.TrimSpace(address)); err == nil && parsed.User != nil {
		return Endpoint{}, fault.New(fault.Usage, "its URL holds credentials, which would end up in the image").
			WithHint("name a mirror that needs none, such as a proxy on this machine that adds them")
	}
	return EndpointOf(address)
}

// splitPort takes the port, or else 0, off HOST[:PORT]. Only an IPv6 host may stand in brackets.
func splitPort(text string) (host string, port uint16, err error) {
	host = text
	if i := strings.LastIndex(text, ":"); i >= 0 && (strings.Count(text, ":") == 1 || strings.HasSuffix(text[:i], "]")) {
		number, err := strconv.ParseUint(text[i+1:], 10, 16)
		if err != nil || number == 0 {
			return "", 0, errors.New("the port is not a number from 1 to 65535")
		}
		host, port = text[:i], uint16(number)
	}
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") && strings.Contains(host, ":") {
		host = host[1 : len(host)-1]
	}
	return host, port, nil
}

// normalize gives a host its one spelling, which is then matched, resolved and logged.
func normalize(host string) (string, error) {
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return address.Unmap().String(), nil
	}
	if len(host) > 4*maxName {
		return "", errors.New("the host name is too long")
	}
	name := host
	if strings.ContainsFunc(name, func(r rune) bool { return r > '~' }) {
		var err error
		if name, err = idna.Lookup.ToASCII(name); err != nil {
			return "", errors.New("the host is not a valid international name")
		}
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	return name, checkName(name)
}

func checkName(name string) error {
	if len(name) > maxName {
		return errors.New("the host name is too long")
	}
	var last string
	for last = range strings.SplitSeq(name, ".") {
		if last == "" || len(last) > maxLabel || last[0] == '-' || strings.Trim(last, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return errors.New("the host is not a valid name")
		}
	}
	// Resolvers read 2130706433, 127.1 and 0x7f000001 as addresses.
	digits, hex := strings.CutPrefix(last, "0x")
	if strings.Trim(last, "0123456789") == "" || hex && strings.Trim(digits, "0123456789abcdef") == "" {
		return errors.New("the host is not a valid address")
	}
	return nil
}

// onLoopback reports whether a normalised host is a spelling of this machine's loopback.
func onLoopback(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback()
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}
