package script

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/big"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.starlark.net/lib/json"
	"go.starlark.net/lib/math"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
)

var (
	mathModule = math.Module
	encodeJSON = json.Module.Members["encode"].(*starlark.Builtin)
	// The library's own decoder bounds neither its depth nor what it makes.
	jsonModule = &starlarkstruct.Module{Name: "json", Members: starlark.StringDict{
		"encode": encodeJSON, "decode": starlark.NewBuiltin("json.decode", decodeJSON),
	}}
	regexpModule = &starlarkstruct.Module{Name: "re", Members: starlark.StringDict{
		"search": matching("search", 2, search), "findall": matching("findall", 2, findAll),
		"split": matching("split", 2, split), "sub": matching("sub", 3, substitute),
	}}
)

func decodeJSON(t *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
	var text string
	var otherwise starlark.Value
	if err := starlark.UnpackArgs(b.Name(), args, named, "x", &text, "default?", &otherwise); err != nil {
		return nil, err
	}
	m := meterOf(t)
	v, err := m.decode(text)
	if err != nil && m.err == nil && otherwise != nil {
		return otherwise, nil
	} else if err != nil && m.err == nil {
		return nil, fmt.Errorf("json.decode: the text is not JSON, at byte %d", m.decoder.InputOffset())
	}
	return v, m.err
}

func (m *meter) decode(text string) (starlark.Value, error) {
	if m.allocate(int64(len(text))); m.err != nil {
		return nil, m.err
	}
	m.decoder.Reset(strings.NewReader(text), jsontext.AllowDuplicateNames(true))
	v, err := m.decodeValue()
	if err != nil {
		return nil, err
	} else if _, err := m.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text follows the JSON")
	}
	return v, nil
}

func (m *meter) decodeValue() (starlark.Value, error) {
	if m.allocate(itemBytes); m.decoder.StackDepth() >= maxDepth {
		m.fail(errDeep)
	}
	token, err := m.decoder.ReadToken()
	if err = cmp.Or(m.err, err); err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '"':
		return starlark.String(token.String()), nil
	case '0':
		return m.number(token.String()), m.err
	case 't', 'f':
		return starlark.Bool(token.Bool()), nil
	case '[':
		var items []starlark.Value
		for m.decoder.PeekKind() != ']' {
			item, err := m.decodeValue()
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		_, err = m.decoder.ReadToken()
		return starlark.NewList(items), err
	case '{':
		return m.decodeObject()
	}
	return starlark.None, nil
}

func (m *meter) decodeObject() (starlark.Value, error) {
	m.allocate(tableBytes)
	object := new(starlark.Dict)
	for m.decoder.PeekKind() != '}' {
		key, err := m.decodeValue()
		if err != nil {
			return nil, err
		}
		value, err := m.decodeValue()
		if err != nil {
			return nil, err
		}
		_ = object.SetKey(key, value) // The key is a string, and the dictionary is new.
	}
	_, err := m.decoder.ReadToken()
	return object, err
}

// number reads a decimal as an int if it is written as one, and otherwise as the nearest float.
func (m *meter) number(text string) starlark.Value {
	if i, err := strconv.ParseInt(text, 10, 64); err == nil {
		return starlark.MakeInt64(i)
	} else if strings.Trim(text, "-0123456789") != "" {
		f, _ := strconv.ParseFloat(text, 64) // One too large is infinite.
		return starlark.Float(f)
	} else if len(text) <= maxIntDigits {
		if n, ok := new(big.Int).SetString(text, 10); ok && n.BitLen() <= maxIntBits {
			return starlark.MakeBigInt(n)
		}
	}
	m.fail(errInt)
	return starlark.None
}
