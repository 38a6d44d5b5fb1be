package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/api/kafka"
	"github.com/weirdb/weir/internal/cluster"
	"github.com/weirdb/weir/internal/release"
	"github.com/weirdb/weir/internal/server"
	"github.com/weirdb/weir/internal/storage/place"
	"github.com/weirdb/weir/internal/trust"
)

type joinFlags struct {
	Etcd         []string      `placeholder:"HOST:PORT" help:"Join the cluster of the nodes that share --data, by this etcd. For TLS, start with https://."`
	EtcdCA       string        `name:"etcd-ca" placeholder:"FILE" help:"Trust this PEM authority for etcd, and not the system's."`
	EtcdCert     string        `placeholder:"FILE" help:"Show etcd this PEM certificate."`
	EtcdKey      string        `placeholder:"FILE" help:"That certificate's private key."`
	EtcdUser     string        `placeholder:"NAME" help:"Log in to etcd as this user."`
	EtcdPassword string        `placeholder:"SECRET" help:"That user's password, best given as the variable."`
	Listen       string        `name:"cluster-listen" default:"127.0.0.1:9473" help:"The address for other nodes, which prove that they can read --data."`
	Advertise    string        `name:"cluster-advertise" placeholder:"HOST:PORT" help:"Where other nodes reach this one (default: --cluster-listen)."`
	Name         string        `name:"node-name" placeholder:"NAME" help:"This node's name (default: the host's name and the cluster port)."`
	Lease        time.Duration `name:"cluster-lease" default:"5s" help:"How long a node may be silent before others take its shards."`
}

var nodeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:-]{0,252}$`)

func (f joinFlags) check() error {
	_, err := f.encrypted()
	switch {
	case len(f.Etcd) == 0 && f.EtcdCA+f.EtcdCert+f.EtcdKey+f.EtcdUser+f.Advertise != "":
		return errors.New("the flags for etcd and --cluster-advertise need --etcd")
	case (f.EtcdCert == "") != (f.EtcdKey == ""):
		return errors.New("--etcd-cert and --etcd-key need each other")
	case len(f.Etcd) > 0 && (f.EtcdUser == "") != (f.EtcdPassword == ""):
		return errors.New("--etcd-user and WEIR_ETCD_PASSWORD need each other")
	case f.Lease < time.Second || f.Lease > time.Hour || f.Lease%time.Second != 0:
		return errors.New("--cluster-lease must be whole seconds, from 1s to 1h")
	case f.Name != "" && !nodeName.MatchString(f.Name):
		return errors.New("--node-name may have only letters, digits, dots, colons, hyphens and underscores")
	}
	return err
}

// encrypted checks the addresses of etcd, and reports whether they are for TLS.
func (f joinFlags) encrypted() (all bool, _ error) {
	for i, endpoint := range f.Etcd {
		address, secure := strings.CutPrefix(strings.TrimPrefix(endpoint, "http://"), "https://")
		if host, port, err := net.SplitHostPort(address); err != nil || host == "" || port == "" || strings.ContainsAny(address, "/@ ") {
			return false, errors.New("--etcd needs HOST:PORT or https://HOST:PORT, such as 127.0.0.1:2379, with commas between several")
		} else if i > 0 && secure != all {
			return false, errors.New("--etcd has addresses both with and without https://")
		} else if all = secure; !secure && f.EtcdCA+f.EtcdCert != "" {
			return false, errors.New("--etcd-ca and --etcd-cert need addresses that start with https://")
		}
	}
	return all, nil
}

func (f joinFlags) etcd(options server.Options) (cluster.Etcd, error) {
	e := cluster.Etcd{Endpoints: f.Etcd, User: f.EtcdUser, Password: f.EtcdPassword}
	if secure, err := f.encrypted(); !secure {
		return e, err
	}
	var err error
	if e.TLS, err = trust.File(f.EtcdCA); err != nil {
		return e, fmt.Errorf("--etcd-ca: %w", err)
	}
	if f.EtcdCert != "" {
		if err := server.ShowCertificate(e.TLS, f.EtcdCert, f.EtcdKey, options.Logger); err != nil {
			return e, fmt.Errorf("--etcd-cert and --etcd-key: %w", err)
		}
	}
	return e, nil
}

// join makes a server's options those of a node. It binds the address for other nodes.
func (c *serveCommand) join(options *server.Options, httpURL string) (err error) {
	f := c.Join
	node := &cluster.Options{Lease: f.Lease, Settings: c.sharedSettings(*options)}
	if node.Etcd, err = f.etcd(*options); err != nil {
		return err
	} else if node.Listener, err = server.ListenCluster(f.Listen); err != nil {
		return err
	}
	options.Cluster = node
	bound := node.Listener.Addr().String()
	node.Address = cmp.Or(f.Advertise, bound)
	host, port, err := net.SplitHostPort(node.Address)
	if f.Advertise == "" && isEveryAddress(host) {
		return fmt.Errorf("--cluster-listen %s needs --cluster-advertise HOST:PORT, to tell other nodes which address to use", f.Listen)
	} else if err != nil || isEveryAddress(host) || port == "" {
		return errors.New("--cluster-advertise needs HOST:PORT, such as 10.0.0.5:9473")
	}
	machine, _ := os.Hostname()
	node.Name, node.Version = cmp.Or(f.Name, cmp.Or(machine, "node")+"-"+port), release.Version()
	scheme, address, _ := strings.Cut(httpURL, "://")
	node.HTTP = scheme + "://" + reachable(address, host)
	if options.Kafka != nil {
		node.Kafka = cmp.Or(c.Kafka.Advertise, reachable(options.Kafka.Addr().String(), host))
		options.KafkaOptions.Advertise, err = kafka.ParseAddress(node.Kafka)
	}
	return err
}

func isEveryAddress(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// reachable names a host in an address that is bound to all.
func reachable(bound, host string) string {
	if on, port, _ := net.SplitHostPort(bound); isEveryAddress(on) {
		return net.JoinHostPort(host, port)
	}
	return bound
}

// sharedSettings are those by which a node would answer otherwise than the rest.
func (c *serveCommand) sharedSettings(options server.Options) map[string]string {
	var warehouse string
	if u, err := url.Parse(c.Warehouse.URL); err == nil { // Each node may have a user of its own.
		warehouse = u.Scheme + "://" + u.Host + u.Path
	}
	var bucket string
	if place.IsBucket(c.Data) { // A copy of a store has its cluster's id. A directory may be mounted anywhere.
		bucket = strings.TrimSuffix(c.Data, "/")
	}
	return map[string]string{
		"--data": bucket, "--tokens": options.API.Tokens.Digest(), "--warehouse": fmt.Sprint(warehouse, c.Warehouse.Attach),
		"--retention": fmt.Sprint(options.DB.Retention, options.DB.TopicDefaults),
	}
}
