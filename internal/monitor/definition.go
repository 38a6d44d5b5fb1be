package monitor

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/config/strict"
	"github.com/weirdb/weir/internal/query/dql/syntax"
)

const (
	// MaxMonitors counts those of the config file and of the API together.
	MaxMonitors = 1000
	// MaxDefinitionBytes bounds one monitor as JSON.
	MaxDefinitionBytes = 64 << 10

	maxNameBytes    = 200
	maxEntries      = 32 // of labels, and of annotations
	defaultInterval = time.Minute
	minInterval     = time.Second
	maxInterval     = 24 * time.Hour
	maxWait         = 30 * 24 * time.Hour
)

// The languages of a query.
const (
	DQL = "dql"
	SQL = "sql"
)

// Policy says what follows from an evaluation without data, or one that failed.
type Policy string

// The policies.
const (
	// Resolve resolves every group.
	Resolve Policy = "ok"
	// Keep leaves every group as it is.
	Keep Policy = "keep"
	// Raise is Keep, with an alert of its own.
	Raise Policy = "alert"
)

// Duration is written as in DQL or Go.
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	value, ok := syntax.ParseDuration(string(text))
	if !ok {
		return errors.New("it must be a duration, such as 30s, 5m or 1d")
	}
	*d = Duration(value)
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d Duration) String() string { return syntax.Format(&syntax.Duration{Value: time.Duration(d)}) }

// Definition is a monitor as its user writes it.
type Definition struct {
	Name     string `yaml:"name" json:"name"`
	Language string `yaml:"language" json:"language"`
	Query    string `yaml:"query" json:"query"`
	// By names the columns of an SQL query that tell its groups apart. Nil selects those of text.
	By []string `yaml:"by" json:"by,omitzero"`
	// Condition, if empty, holds for every group.
	Condition   string            `yaml:"condition" json:"condition"`
	Interval    Duration          `yaml:"interval" json:"interval"`
	For         Duration          `yaml:"for" json:"for"`
	Delay       Duration          `yaml:"delay" json:"delay"`
	Labels      map[string]string `yaml:"labels" json:"labels,omitempty"`
	Annotations map[string]string `yaml:"annotations" json:"annotations,omitempty"`
	OnNoData    Policy            `yaml:"on_no_data" json:"on_no_data"`
	OnError     Policy            `yaml:"on_error" json:"on_error"`
	// Receivers, if nil, are all of them.
	Receivers []string `yaml:"receivers" json:"receivers,omitzero"`
	Paused    bool     `yaml:"paused" json:"paused"`
}

var labelName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)

// Validate fills in the defaults and checks all that needs no database. A mistake is a *strict.Error with its key.
func (d *Definition) Validate() error {
	d.Language, d.Interval = cmp.Or(strings.ToLower(d.Language), DQL), cmp.Or(d.Interval, Duration(defaultInterval))
	d.OnNoData, d.OnError = cmp.Or(d.OnNoData, Resolve), cmp.Or(d.OnError, Raise)
	policies := []Policy{Resolve, Keep, Raise}
	switch {
	case !validName(d.Name):
		return strict.Mistake("name", "a monitor needs one, of up to %d bytes on one line, with no space at either end", maxNameBytes)
	case d.Language != DQL && d.Language != SQL:
		return strict.Mistake("language", "it must be dql or sql")
	case strings.TrimSpace(d.Query) == "":
		return strict.Mistake("query", "a monitor needs one")
	case d.By != nil && d.Language != SQL:
		return strict.Mistake("by", "it is only for SQL; a DQL query has BY")
	case d.Interval < Duration(minInterval) || d.Interval > Duration(maxInterval):
		return strict.Mistake("interval", "it must be from %s to %s", Duration(minInterval), Duration(maxInterval))
	case d.For > Duration(maxWait):
		return strict.Mistake("for", "it must be at most %s", Duration(maxWait))
	case d.Delay > Duration(maxWait):
		return strict.Mistake("delay", "it must be at most %s", Duration(maxWait))
	case !slices.Contains(policies, d.OnNoData):
		return strict.Mistake("on_no_data", "it must be ok, keep or alert")
	case !slices.Contains(policies, d.OnError):
		return strict.Mistake("on_error", "it must be ok, keep or alert")
	case len(encode(d)) > MaxDefinitionBytes:
		return strict.Mistake("query", "the monitor is larger than %d KiB", MaxDefinitionBytes>>10)
	}
	if err := cmp.Or(checkNames("labels", d.Labels), checkNames("annotations", d.Annotations), d.checkLabels()); err != nil {
		return err
	} else if _, err := parseTemplates(d.Annotations); err != nil {
		return err
	}
	return d.checkQuery(nil)
}

// validName also refuses what cannot be a segment of a URL's path.
func validName(name string) bool {
	return strings.Trim(name, "./") != "" && len(name) <= maxNameBytes && name == strings.TrimSpace(name) &&
		utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

func checkNames(key string, entries map[string]string) error {
	if len(entries) > maxEntries {
		return strict.Mistake(key, "there may be at most %d", maxEntries)
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if !labelName.MatchString(name) {
			return strict.Mistake(key, "the name %.60q must be letters, digits and underscores, and not start with a digit", name)
		}
	}
	return nil
}

func (d *Definition) checkLabels() error {
	for name, value := range d.Labels {
		switch {
		case name == nameLabel || name == troubleLabel:
			return strict.Mistake("labels", "%s is set by Weir", name)
		case value == "" || len(value) > maxTextBytes || !utf8.ValidString(value):
			return strict.Mistake("labels", "%s must be 1 to %d bytes of text", name, maxTextBytes)
		case strings.Contains(value, "{{"):
			return strict.Mistake("labels", "%s cannot be a template, since labels identify an alert; use an annotation", name)
		}
	}
	return nil
}

// CheckReceivers refuses the name of a receiver that is none of these.
func (d *Definition) CheckReceivers(known []string) error {
	for _, name := range d.Receivers {
		if !slices.Contains(known, name) {
			return strict.Mistake("receivers", "there is no receiver %.64q; the server has %s", name, cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
	return nil
}
