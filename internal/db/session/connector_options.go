package session

import (
	"cmp"
	"crypto/tls"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
	"github.com/weirdb/weir/internal/remote/kafka"
	"github.com/weirdb/weir/internal/storage/topic"
	"github.com/weirdb/weir/internal/trust"
)

func invalidOption(format string, args ...any) error {
	return types.Errorf(types.InvalidParameterValue, format, args...)
}

// optionReader keeps the first fault in the options of a feed or a sink. Those that it is never asked for do not apply.
type optionReader struct {
	options sql.Options
	asked   []string
	err     error
}

func (r *optionReader) text(name, otherwise string) string {
	r.asked = append(r.asked, name)
	value, given := r.options[name]
	if given && value == "" {
		r.fail("the option %s must not be empty", name)
	}
	return cmp.Or(value, otherwise)
}

func (r *optionReader) required(name string) string {
	value := r.text(name, "")
	if value == "" {
		r.fail("the option %s is required", name)
	}
	return value
}

// choice defaults to the first.
func (r *optionReader) choice(name string, choices ...string) string {
	value := strings.ToLower(r.text(name, choices[0]))
	if !slices.Contains(choices, value) {
		r.fail("%s cannot be %.100q here; use one of %s", name, value, strings.Join(choices, ", "))
	}
	return value
}

func (r *optionReader) flag(name string) bool {
	value, valid := onOrOff(r.text(name, "false"))
	if !valid {
		r.fail("%s must be true or false", name)
	}
	return value == "on"
}

func (r *optionReader) fail(format string, args ...any) {
	r.err = cmp.Or(r.err, invalidOption(format, args...))
}

func (r *optionReader) check(err error) {
	if err != nil {
		r.fail("%v", err)
	}
}

func (r *optionReader) close() error {
	for _, name := range slices.Sorted(maps.Keys(r.options)) {
		if !slices.Contains(r.asked, name) {
			r.fail("unrecognized parameter %q; those that apply here are %s", name, strings.Join(r.asked, ", "))
		}
	}
	return r.err
}

// tls returns nil unless it is on, or an option implies that.
func (r *optionReader) tls(on bool) *tls.Config {
	ca, certificate, key := r.text("tls_ca", ""), r.text("tls_cert", ""), r.text("tls_key", "")
	if !on && ca+certificate+key == "" {
		return nil
	}
	config, err := trust.PEM(ca, certificate, key)
	r.check(err)
	return config
}

// endpoint is a topic, which is Weir's own unless remote is set.
type endpoint struct {
	topic      string
	partitions int32
	remote     *kafka.Config
}

func (r *optionReader) endpoint() endpoint {
	at := endpoint{topic: r.required("topic")}
	r.check(topic.ValidateName(at.topic))
	brokers := r.text("brokers", "")
	if brokers == "" {
		if text := r.text("partitions", ""); text != "" {
			n, err := strconv.ParseInt(text, 10, 32)
			if at.partitions = int32(n); err != nil || n < 1 {
				r.fail("partitions must be a number from 1 to %d", topic.MaxPartitions)
			}
		}
		return at
	}
	var err error
	secure := r.flag("tls")
	at.remote = &kafka.Config{Topic: at.topic, TLS: r.tls(secure)}
	if at.remote.TLS != nil && !secure && r.options["tls"] != "" {
		r.fail("tls is off, but a certificate is given")
	}
	at.remote.Brokers, err = kafka.Brokers(brokers)
	if r.check(err); r.text("sasl", "") != "" {
		at.remote.SASL, err = kafka.SASL(r.options["sasl"], r.required("user"), r.required("password"))
		r.check(err)
	}
	return at
}
