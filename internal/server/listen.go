package server

import (
	"errors"
	"fmt"
	"net"
	"syscall"

	"golang.org/x/net/netutil"
)

// maxConnections bounds the buffers and goroutines that clients hold. Further ones wait in the kernel's queue.
const maxConnections = 8192

// Listen binds an address. Unless exposed is allowed, the address must be on loopback.
func Listen(address string, allowExposed bool) (net.Listener, error) {
	resolved, err := resolve(address, allowExposed)
	if err != nil {
		return nil, err
	}
	// Binding what was checked leaves no room for a name to resolve differently.
	listener, err := net.ListenTCP("tcp", resolved)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use, perhaps by another Weir; choose another address with --http", address)
	} else if err != nil {
		return nil, err
	}
	return netutil.LimitListener(listener, maxConnections), nil
}

func resolve(address string, allowExposed bool) (*net.TCPAddr, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--http needs HOST:PORT, such as 127.0.0.1:9470: %w", err)
	}
	if !resolved.IP.IsLoopback() && !allowExposed {
		return nil, fmt.Errorf("--http %s can be reached from other machines; give --token SECRET, or --insecure to let anyone read and write", address)
	}
	return resolved, nil
}
