package server

import (
	"strings"
	"testing"
)

// The addresses are literals and are only parsed, never bound or contacted.
func TestOnlyLoopbackIsOpenByDefault(t *testing.T) {
	for address, loopback := range map[string]bool{
		"127.0.0.1:0": true, "127.9.9.9:80": true, "[::1]:0": true, ":9470": false, "0.0.0.0:0": false, "[::]:0": false, "192.0.2.1:0": false,
	} {
		if _, err := resolve("--http", address, false); loopback != (err == nil) || err != nil && !strings.Contains(err.Error(), "--token") {
			t.Errorf("%s: %v", address, err)
		}
		if _, err := resolve("--http", address, true); err != nil {
			t.Errorf("%s, when allowed: %v", address, err)
		}
	}
}

func TestABusyAddressIsExplained(t *testing.T) {
	first, err := Listen("127.0.0.1:0", false)
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	if _, err := Listen(first.Addr().String(), false); err == nil || !strings.Contains(err.Error(), "--http") {
		t.Errorf("got %v", err)
	}
}
