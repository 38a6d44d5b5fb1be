// Package config gives every flag two more spellings: a WEIR_* variable and a key in a file.
//
// Invariants:
//   - A flag beats a variable, which beats the file, which beats the default.
//   - One file serves every command. A key that no command has is an error.
package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"

	"github.com/weirdb/weir/internal/query/dql/syntax"
)

const (
	// Prefix starts the name of every variable.
	Prefix       = "WEIR"
	maxFileBytes = 1 << 20
)

// File is the flag that names a YAML or JSON file of settings.
type File string

// BeforeResolve loads the file, whether a flag or a variable named it.
func (File) BeforeResolve(ctx *kong.Context, path *kong.Path) error {
	return load(ctx, string(ctx.FlagValue(path.Flag).(File)))
}

// LoadDefault is the BeforeResolve hook of a command line's root. It loads the file named by
// WEIR_CONFIG, for which kong calls no hook, unless the flag was given too.
func LoadDefault(ctx *kong.Context) error {
	given := slices.ContainsFunc(ctx.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == "config" })
	if name := os.Getenv(Prefix + "_CONFIG"); name != "" && !given {
		return load(ctx, name)
	}
	return nil
}

// keyOf derives a flag's key from its variable, so that the two always match.
func keyOf(flag *kong.Flag) string {
	if len(flag.Envs) == 0 || flag.Name == "config" {
		return ""
	}
	return strings.ToLower(strings.TrimPrefix(flag.Envs[0], Prefix+"_"))
}

func load(ctx *kong.Context, name string) error {
	var known []string
	for _, command := range ctx.Model.Children {
		for _, flag := range command.Flags {
			known = append(known, keyOf(flag))
		}
	}
	settings, err := read(name, known)
	if err != nil {
		return fmt.Errorf("config file %s: %w", name, err)
	}
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if key := keyOf(flag); key != "" && os.Getenv(flag.Envs[0]) == "" {
			return settings[key], nil
		}
		return nil, nil
	}))
	return nil
}

// read returns each setting as it was written, so that a token such as 0123 is not taken for a number.
func read(name string, known []string) (map[string]any, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxFileBytes {
		return nil, errors.New("it is larger than 1 MiB")
	}
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil || len(document.Content) == 0 {
		return nil, err
	}
	root := document.Content[0]
	if root.Kind != yaml.MappingNode {
		return nil, errors.New(`it must be YAML or JSON, with lines such as "memory: 2GiB"`)
	}
	settings := map[string]any{}
	for pair := range slices.Chunk(root.Content, 2) {
		written, line := pair[0].Value, pair[0].Line
		key := strings.ReplaceAll(written, "-", "_")
		if key == "" || !slices.Contains(known, key) {
			if near := syntax.Suggest(key, known); near != "" {
				return nil, fmt.Errorf("line %d: unknown key %q; did you mean %q?", line, written, near)
			}
			return nil, fmt.Errorf("line %d: unknown key %q", line, written)
		}
		if _, repeated := settings[key]; repeated {
			return nil, fmt.Errorf("line %d: %s is set twice", line, written)
		}
		var ok bool
		if settings[key], ok = setting(pair[1]); !ok {
			return nil, fmt.Errorf("line %d: %s must be a value or a list of values", line, written)
		}
	}
	return settings, nil
}

func setting(node *yaml.Node) (any, bool) {
	switch {
	case node.Tag == "!!null":
		return nil, true
	case node.Kind == yaml.SequenceNode:
		items := []any{}
		for _, item := range node.Content {
			if item.Kind != yaml.ScalarNode {
				return nil, false
			}
			items = append(items, item.Value)
		}
		return items, true
	}
	return node.Value, node.Kind == yaml.ScalarNode
}
