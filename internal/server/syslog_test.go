package server

import (
	"strings"
	"testing"
)

// The addresses are literals and are only parsed, never bound or contacted.
func TestSyslogBeyondLoopbackNeedsInsecure(t *testing.T) {
	for address, open := range map[string]bool{"off": true, "127.0.0.1:0": true, "[::1]:0": true, ":5514": false, "192.0.2.1:0": false} {
		if _, err := resolveSyslog("--syslog-udp", address, false); open != (err == nil) || err != nil && !strings.Contains(err.Error(), "--insecure") {
			t.Errorf("%s: %v", address, err)
		}
		if _, err := resolveSyslog("--syslog-udp", address, true); err != nil {
			t.Errorf("%s, when allowed: %v", address, err)
		}
	}
	if off, err := ListenSyslog(SyslogSettings{TCP: "off", UDP: "off", Index: "default"}, false); err != nil || off.TCP != nil || off.UDP != nil {
		t.Errorf("got %+v, %v", off, err)
	}
}
