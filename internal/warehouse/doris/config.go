package doris

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/trust"
)

const passwordVariable = "WEIR_WAREHOUSE_PASSWORD"

// The ways in which the rows of a plain scan can travel.
const (
	byScanner = "scanner"
	byFlight  = "flight"
	byMySQL   = "mysql"
)

// connectTimeout bounds connecting and signing in.
const connectTimeout = 5 * time.Second

// dialer notices within half a minute that a silent server's machine has gone.
var dialer = net.Dialer{
	Timeout:         connectTimeout,
	KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 3},
}

type config struct {
	user, password, database               string
	sqlAddress, httpAddress, flightAddress string
	transfer                               string
	replicas, buckets                      int
	// backends are hosts to trust besides those that the frontend lists.
	backends []string
	// utcOffset is how far the date-times of attached tables are ahead of UTC.
	utcOffset time.Duration
	// tls is nil for plain connections. With it, backends must use TLS too, unless plainBackends.
	tls           *tls.Config
	plainBackends bool
}

func parseURL(text string) (*config, error) {
	// The parser's own errors quote the URL. An @ after the host means that a password has spilled there.
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "doris" || u.Hostname() == "" || u.Fragment != "" || strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
		return nil, errors.New("a Doris URL is doris://user:password@host:9030/database, with any special character of the password percent-encoded")
	}
	c := &config{user: cmp.Or(u.User.Username(), "root"), database: strings.TrimPrefix(u.Path, "/"), buckets: 16}
	if c.database == "" || strings.Contains(c.database, "/") {
		return nil, errors.New("the Doris URL must name one database, as in doris://host:9030/weir")
	}
	password, _ := u.User.Password()
	c.password = cmp.Or(password, os.Getenv(passwordVariable))
	c.sqlAddress = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "9030"))
	parameters, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errors.New("the Doris URL's parameters must be name=value, joined by &")
	}
	if err := c.read(u.Hostname(), parameters); err != nil {
		return nil, fmt.Errorf("the Doris URL: %w", err)
	}
	return c, nil
}

func (c *config) read(host string, parameters url.Values) error {
	var httpPort, flightPort int
	var secure bool
	var authorities, backends string
	readers := map[string]func(string) error{
		"http":           number(&httpPort, 65535),
		"flight":         number(&flightPort, 65535),
		"replicas":       number(&c.replicas, 32),
		"buckets":        number(&c.buckets, 1024),
		"secure":         boolean(&secure),
		"plain_backends": boolean(&c.plainBackends),
		"ca":             anyText(&authorities),
		"backends":       anyText(&backends),
		"transfer": func(v string) error {
			if c.transfer = v; v != byScanner && v != byFlight && v != byMySQL {
				return errors.New("scanner, flight or mysql")
			}
			return nil
		},
		"utc_offset": func(v string) (err error) {
			c.utcOffset, err = time.ParseDuration(v)
			if err != nil || c.utcOffset.Abs() > 14*time.Hour || c.utcOffset%time.Minute != 0 {
				return errors.New("hours and minutes, such as 8h or -3h30m")
			}
			return nil
		},
	}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		read, known := readers[name]
		if !known {
			return fmt.Errorf("unknown parameter %q; the parameters are %s", name, strings.Join(slices.Sorted(maps.Keys(readers)), ", "))
		} else if len(parameters[name]) > 1 {
			return fmt.Errorf("%s is given twice", name)
		} else if err := read(parameters.Get(name)); err != nil {
			return fmt.Errorf("%s must be %w", name, err)
		}
	}

	c.backends = strings.FieldsFunc(backends, func(r rune) bool { return r == ',' })
	defaultHTTPPort := 8030
	if secure {
		defaultHTTPPort = 8050
		var err error
		if c.tls, err = trust.File(authorities); err != nil {
			return fmt.Errorf("ca: %w", err)
		}
	} else if authorities != "" || c.plainBackends {
		return errors.New("ca and plain_backends need secure=true")
	}
	c.httpAddress = net.JoinHostPort(host, strconv.Itoa(cmp.Or(httpPort, defaultHTTPPort)))
	if flightPort != 0 {
		c.flightAddress = net.JoinHostPort(host, strconv.Itoa(flightPort))
	}
	return c.chooseTransfer()
}

func (c *config) chooseTransfer() error {
	switch flight := c.flightAddress != ""; {
	case c.transfer == byFlight && !flight:
		return errors.New("transfer=flight needs flight=PORT")
	case c.transfer == byMySQL && flight:
		return errors.New("transfer=mysql leaves no use for flight=PORT")
	case c.transfer == byScanner && c.needsTLS():
		return errors.New("the scanner has no TLS, so transfer=scanner with secure=true needs plain_backends=true")
	case c.transfer != "":
	case flight:
		c.transfer = byFlight
	case c.needsTLS():
		c.transfer = byMySQL
	default:
		c.transfer = byScanner
	}
	return nil
}

// needsTLS reports whether a plain connection to a backend is refused.
func (c *config) needsTLS() bool { return c.tls != nil && !c.plainBackends }

func number(into *int, most int) func(string) error {
	return func(text string) (err error) {
		if *into, err = strconv.Atoi(text); err != nil || *into < 1 || *into > most {
			return fmt.Errorf("a number from 1 to %d", most)
		}
		return nil
	}
}

func boolean(into *bool) func(string) error {
	return func(text string) (err error) {
		if *into, err = strconv.ParseBool(text); err != nil {
			return errors.New("true or false")
		}
		return nil
	}
}

func anyText(into *string) func(string) error {
	return func(text string) error {
		*into = text
		return nil
	}
}
