// Package egress is the one way out to addresses that tenants supply.
package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// ErrRefused means that the guard does not allow the address.
var ErrRefused = errors.New("address refused")

// Guard checks each address after the name is resolved, and dials that very
// address, so a name cannot be made to point elsewhere in between.
type Guard struct {
	// AllowPrivate admits loopback and private networks. Link-local and metadata addresses are never admitted.
	AllowPrivate bool
	// RefusedPort, unless empty, is refused at every address.
	RefusedPort string
	// Resolve and Dial default to the system's.
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

const (
	connectTimeout = 10 * time.Second
	// dialTimeout covers the look-up and all of a name's addresses. net/http lets a dial outlive its request.
	dialTimeout = 3 * connectTimeout
)

// Client returns an HTTP client that connects only through the guard. It uses no proxy, which
// would connect on its behalf, and follows no redirect, which could carry a key to another host.
func (g Guard) Client() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			DialContext:            g.Connect,
			ForceAttemptHTTP2:      true,
			MaxIdleConns:           1024,
			MaxResponseHeaderBytes: 1 << 20,
			MaxIdleConnsPerHost:    64,
			IdleConnTimeout:        time.Minute,
			TLSHandshakeTimeout:    connectTimeout,
			// A worker holds a connection for each answer of a model. What is larger bypasses these.
			ReadBufferSize: 1 << 10, WriteBufferSize: 1 << 10,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Connect dials an address if the guard allows it.
func (g Guard) Connect(ctx context.Context, network, hostPort string) (net.Conn, error) {
	if g.Resolve == nil {
		g.Resolve = net.DefaultResolver.LookupNetIP
	}
	if g.Dial == nil {
		g.Dial = (&net.Dialer{Timeout: connectTimeout}).DialContext
	}
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if g.RefusedPort != "" && strings.TrimLeft(port, "0") == g.RefusedPort {
		return nil, fmt.Errorf("%w: port %s is reserved", ErrRefused, port)
	}
	addresses, err := g.Resolve(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	failure := fmt.Errorf("%s has no address", host)
	dialed := false
	for _, address := range addresses {
		if refusal := g.check(address); refusal != nil {
			if !dialed {
				failure = refusal
			}
			continue
		}
		conn, err := g.Dial(ctx, network, net.JoinHostPort(address.Unmap().String(), port))
		if err == nil {
			return conn, nil
		}
		failure, dialed = err, true
	}
	return nil, failure
}

var (
	// metadataServices are those of AWS, Alibaba, Azure, Oracle and Google that are not link-local.
	metadataServices = prefixes("fd00:ec2::/32", "100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32",
		"fd20:ce::/32")
	// notPublic are the ranges that netip does not count as private, though they do not lead to the internet.
	notPublic = prefixes("0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"::/96", "64:ff9b:1::/48", "2001::/32", "fec0::/10")
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
)

func prefixes(texts ...string) []netip.Prefix {
	parsed := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		parsed[i] = netip.MustParsePrefix(text)
	}
	return parsed
}

// destination returns the IPv4 address that an IPv6 one is translated to, or else the address itself.
func destination(address netip.Addr) netip.Addr {
	address = address.Unmap().WithZone("")
	switch {
	case nat64.Contains(address):
		return netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	case sixToFour.Contains(address):
		return netip.AddrFrom4([4]byte(address.AsSlice()[2:6]))
	}
	return address
}

func (g Guard) check(address netip.Addr) error {
	address = destination(address)
	contains := func(prefix netip.Prefix) bool { return prefix.Contains(address) }
	switch {
	case address.IsLinkLocalUnicast(), address.IsMulticast(), slices.ContainsFunc(metadataServices, contains):
		return fmt.Errorf("%w: %s is a link-local, multicast or metadata address", ErrRefused, address)
	case !g.AllowPrivate && (address.IsLoopback() || address.IsPrivate() || slices.ContainsFunc(notPublic, contains)):
		return fmt.Errorf("%w: %s is private, and this installation allows only public addresses", ErrRefused, address)
	}
	return nil
}
