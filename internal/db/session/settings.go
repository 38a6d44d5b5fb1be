package session

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/query/column"
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

// maxSettingBytes bounds the value of a setting.
const maxSettingBytes = 1 << 10

// setting is one that sessions know.
type setting struct {
	// name is as it is shown, and initial its value in a new session.
	name, initial string
	// accept returns the value to keep, or false. If it is nil, the setting cannot change.
	accept func(value string) (string, bool)
	// reported settings are sent to a PostgreSQL client when they change.
	reported bool
}

func anything(value string) (string, bool) { return value, true }

// only accepts some spellings of the one value that is supported.
func only(canonical string, others ...string) func(string) (string, bool) {
	return func(value string) (string, bool) {
		return canonical, slices.ContainsFunc(append(others, canonical), func(s string) bool { return strings.EqualFold(s, value) })
	}
}

func onOrOff(value string) (string, bool) {
	v, err := types.Parse(types.Bool, value, time.UTC)
	if v.IsTrue() {
		return "on", true
	}
	return "off", err == nil
}

func zoneName(value string) (string, bool) {
	zone, err := types.LoadZone(value)
	if err != nil {
		return "", false
	}
	return zone.String(), true
}

func durationText(value string) (string, bool) {
	_, ok := parseMillis(value)
	return value, ok
}

// parseMillis reads a number of milliseconds, or one with a unit.
func parseMillis(text string) (time.Duration, bool) {
	if _, err := strconv.ParseUint(text, 10, 31); err == nil {
		text += "ms"
	}
	d, err := time.ParseDuration(strings.NewReplacer(" ", "", "min", "m").Replace(text))
	return d, err == nil && d >= 0
}

func publicFirst(value string) (string, bool) {
	return value, value == "" || slices.Contains(strings.Split(strings.NewReplacer(`"`, "", " ", "").Replace(value), ","), "public")
}

var knownSettings = func() map[string]setting {
	readCommitted := only("read committed", "read uncommitted")
	byName := map[string]setting{}
	for _, s := range []setting{
		{"application_name", "", anything, true},
		{"bytea_output", "hex", only("hex"), false},
		{"client_encoding", "UTF8", only("UTF8", "utf-8", "'utf-8'", "unicode", "sql_ascii"), true},
		{"client_min_messages", "notice", anything, false},
		{"DateStyle", "ISO, MDY", only("ISO, MDY", "iso", "iso,mdy", "mdy"), true},
		{"default_transaction_isolation", "read committed", readCommitted, false},
		{"default_transaction_read_only", "off", onOrOff, true},
		{"extra_float_digits", "1", only("1", "2", "3"), false},
		{"idle_in_transaction_session_timeout", "0", only("0"), false},
		{"in_hot_standby", "off", nil, true},
		{"integer_datetimes", "on", nil, true},
		{"IntervalStyle", "postgres", only("postgres"), true},
		{"is_superuser", "on", nil, true},
		{"lock_timeout", "0", durationText, false},
		{"max_identifier_length", "63", nil, false},
		{"search_path", `"$user", public`, publicFirst, false},
		{"server_encoding", "UTF8", nil, true},
		{"server_version", "15.0", nil, true},
		{"server_version_num", "150000", nil, false},
		{"session_authorization", "weir", nil, true},
		{"standard_conforming_strings", "on", only("on", "true"), true},
		{"statement_timeout", "0", durationText, false},
		{"streaming_aggregation", "on", onOrOff, false},
		{"synchronous_commit", "on", onOrOff, false},
		{"TimeZone", "UTC", zoneName, true},
		{"transaction_isolation", "read committed", readCommitted, false},
		{"transaction_read_only", "off", onOrOff, false},
	} {
		byName[strings.ToLower(s.name)] = s
	}
	return byName
}()

// settings is a session's values, by name in lower case.
type settings struct {
	values, initial map[string]string
	// These follow from the values.
	zone    *time.Location
	timeout time.Duration
}

func newSettings() settings {
	s := settings{initial: map[string]string{}}
	for key, known := range knownSettings {
		s.initial[key] = known.initial
	}
	s.resetAll()
	return s
}

func (s *settings) resetAll() { s.restore(maps.Clone(s.initial)) }

func (s *settings) restore(values map[string]string) {
	if s.zone == nil || s.zone.String() != values["timezone"] {
		s.zone, _ = types.LoadZone(values["timezone"]) // It was accepted.
	}
	s.values = values
	s.timeout, _ = parseMillis(values["statement_timeout"])
}

func unknownSetting(name string) error {
	return types.Errorf(types.UndefinedObject, "unrecognized configuration parameter %q", name)
}

func acceptSetting(key, value string) (string, error) {
	known, found := knownSettings[key]
	if !found {
		return "", unknownSetting(key)
	} else if known.accept == nil {
		return "", types.Errorf(cannotChangeSetting, "parameter %q cannot be changed", key)
	}
	accepted, ok := known.accept(value)
	if !ok || len(value) > maxSettingBytes {
		return "", types.Errorf(types.InvalidParameterValue, "invalid or unsupported value for parameter %q: %.80q", known.name, value)
	}
	return accepted, nil
}

// Configure sets the value that a setting starts with, and returns to at RESET.
func (s *Session) Configure(name, value string) error {
	key := strings.ToLower(name)
	value, err := acceptSetting(key, value)
	if err == nil {
		s.settings.initial[key], s.settings.values[key] = value, value
		s.settings.restore(s.settings.values)
	}
	return err
}

// Setting returns the value of a setting.
func (s *Session) Setting(name string) (string, error) {
	key := strings.ToLower(name)
	if key == "transaction_read_only" && s.block != nil && s.block.readOnly {
		return "on", nil
	} else if value, found := s.settings.values[key]; found {
		return value, nil
	}
	return "", unknownSetting(name)
}

// Reported returns the settings that a PostgreSQL client keeps track of.
func (s *Session) Reported() map[string]string {
	reported := map[string]string{}
	for key, known := range knownSettings {
		if known.reported {
			reported[known.name] = s.settings.values[key]
		}
	}
	return reported
}

// Zone is the one in which the session reads and shows times.
func (s *Session) Zone() *time.Location { return s.settings.zone }

func (x *execution) set(s *sql.Set) error {
	x.outcome.Command = "SET"
	for key, value := range s.Settings {
		value, err := acceptSetting(key, value)
		if err != nil {
			return err
		}
		x.assign(key, value, s.Local)
	}
	return nil
}

func (x *execution) reset(s *sql.Reset) error {
	x.outcome.Command = "RESET"
	if _, found := knownSettings[s.Name]; !found && s.Name != "" {
		return unknownSetting(s.Name)
	}
	for key, value := range x.settings.initial {
		if s.Name == key || s.Name == "" && !strings.HasPrefix(key, "transaction_") {
			x.assign(key, value, s.Local)
		}
	}
	return nil
}

func (x *execution) assign(key, value string, local bool) {
	switch local = local || strings.HasPrefix(key, "transaction_"); {
	case x.block == nil && local:
		x.notice(types.NoActiveTransaction, "this setting can only be changed in a transaction block")
		return
	case key == "transaction_read_only":
		x.block.readOnly = value == "on"
	case x.block != nil && !local:
		x.block.lasting[key] = value
	}
	x.settings.values[key] = value
	x.settings.restore(x.settings.values)
}

func showColumns(key string) []types.Column {
	if key == "all" {
		return []types.Column{{Name: "name", Type: types.Text}, {Name: "setting", Type: types.Text}}
	}
	return []types.Column{{Name: knownSettings[key].name, Type: types.Text}}
}

func (x *execution) show(key string) error {
	x.outcome.Command = "SHOW"
	var rows [][]column.Value
	if key == "all" {
		for _, key := range slices.Sorted(maps.Keys(knownSettings)) {
			rows = append(rows, []column.Value{column.StringValue(knownSettings[key].name), column.StringValue(x.settings.values[key])})
		}
	} else if value, err := x.Setting(key); err != nil {
		return err
	} else {
		rows = append(rows, []column.Value{column.StringValue(value)})
	}
	return x.answer(showColumns(key), rows)
}

func upper(text any) string { return strings.ToUpper(fmt.Sprint(text)) }
