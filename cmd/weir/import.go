package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"golang.org/x/term"

	"github.com/weirdb/weir/internal/client"
	"github.com/weirdb/weir/internal/ingest"
	"github.com/weirdb/weir/internal/timezone"
	"github.com/weirdb/weir/internal/trust"
)

// serverFlags say which server to talk to.
type serverFlags struct {
	URL   string `name:"url" default:"${url}" help:"The server."`
	Token string `placeholder:"SECRET" help:"One of the server's tokens."`
	TLSCA string `name:"tls-ca" placeholder:"FILE" help:"Trust these PEM certificates instead of the system's."`
}

func (f serverFlags) connect() (*client.Client, error) {
	encryption, err := trust.File(f.TLSCA)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca: %w", err)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = encryption
	return client.New(f.URL, f.Token, transport)
}

// inputFlags say how to read files.
type inputFlags struct {
	Source    string `placeholder:"NAME" help:"The rows' source (default: each file's name without extensions)."`
	Namespace string `default:"L" help:"The rows' namespace."`
	Index     string `default:"default" help:"The rows' index."`
	TimeField string `placeholder:"NAME" help:"The field that holds the time, if it has none of the usual names."`
	DateOrder string `placeholder:"dmy|mdy|ymd" help:"How to read a date such as 03/04/2025."`
	Decimal   string `placeholder:"point|comma" help:"The decimal mark in CSV."`
	Encoding  string `placeholder:"NAME" help:"The text's encoding, such as windows-1251."`
}

func (f *inputFlags) options(format, zoneName string) (client.ImportOptions, error) {
	zone, err := timezone.Parse(zoneName)
	return client.ImportOptions{Namespace: f.Namespace, Index: f.Index, Options: ingest.Options{
		Source: f.Source, Format: format, TimeField: f.TimeField, Zone: zone, DateOrder: f.DateOrder, Decimal: f.Decimal, Encoding: f.Encoding,
	}}, err
}

type importCommand struct {
	Server serverFlags `embed:""`
	Input  inputFlags  `embed:""`
	// WEIR_FORMAT belongs to the output of weir query.
	Format string   `env:"WEIR_INPUT_FORMAT" placeholder:"NAME" help:"json, csv, tsv, logfmt, access or text (default: detected)."`
	Zone   string   `name:"tz" placeholder:"ZONE" help:"The zone of times that have none (default: UTC)."`
	Files  []string `arg:"" optional:"" name:"file" help:"Files, which may be gzip or zstd. None, or -, is standard input."`
}

func (c *importCommand) Run(ctx context.Context) error {
	if len(c.Files) == 0 {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			return errors.New("name a file to import, or pipe rows in")
		}
		c.Files = []string{client.Stdin}
	}
	options, err := c.Input.options(c.Format, c.Zone)
	if err != nil {
		return err
	}
	remote, err := c.Server.connect()
	if err != nil {
		return err
	}
	return remote.Import(ctx, c.Files, options, os.Stdout, os.Stderr)
}
