package server

import (
	"context"
	"fmt"
	"net"
	"time"

	httpapi "github.com/weirdb/weir/internal/api/http"
	"github.com/weirdb/weir/internal/api/syslog"
	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/storage/table"
	"github.com/weirdb/weir/internal/timezone"
)

// SyslogSettings are the values of the flags for syslog. An address may be "off".
type SyslogSettings struct{ TCP, UDP, Index, Zone string }

// ListenSyslog binds the addresses for syslog. No token can protect them, so only insecure allows one beyond loopback.
func ListenSyslog(s SyslogSettings, insecure bool) (o syslog.Options, err error) {
	o.Index = s.Index
	if err := (table.ID{Namespace: "L", Index: s.Index}).Validate(); err != nil {
		return o, fmt.Errorf("--syslog-index: %w", err)
	}
	if o.Zone, err = timezone.Parse(s.Zone); err != nil {
		return o, fmt.Errorf("--syslog-tz: %w", err)
	}
	stream, err := resolveSyslog("--syslog-tcp", s.TCP, insecure)
	if err != nil {
		return o, err
	}
	datagrams, err := resolveSyslog("--syslog-udp", s.UDP, insecure)
	if err != nil {
		return o, err
	}
	if stream != nil {
		if o.TCP, err = net.ListenTCP("tcp", stream); err != nil {
			return o, fmt.Errorf("--syslog-tcp: %w", err)
		}
	}
	if datagrams != nil {
		if o.UDP, err = net.ListenUDP("udp", (*net.UDPAddr)(datagrams)); err != nil {
			o.Close()
			return o, fmt.Errorf("--syslog-udp: %w", err)
		}
	}
	return o, nil
}

// resolveSyslog returns nil for an address that is off.
func resolveSyslog(flag, address string, insecure bool) (*net.TCPAddr, error) {
	if address == "off" || address == "" {
		return nil, nil
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s needs HOST:PORT, such as 127.0.0.1:5514, or off: %w", flag, err)
	}
	if !resolved.IP.IsLoopback() && !insecure {
		return nil, fmt.Errorf("%s %s can be reached from other machines, and syslog carries no token; give --insecure to let anyone write to it", flag, address)
	}
	return resolved, nil
}

// receiveSyslog returns once ctx has ended and what had arrived is stored.
func receiveSyslog(ctx context.Context, store syslog.Store, handler *httpapi.Handler, options Options) {
	o := options.Syslog
	if o.TCP == nil && o.UDP == nil {
		return
	}
	o.Extract, o.Logger = options.API.Extract, options.Logger
	o.Count = func(report ingest.Report) { handler.CountRows("syslog", report) }
	syslog.Serve(ctx, store, time.Now, o)
}
