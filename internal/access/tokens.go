package access

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/config/strict"
)

const (
	// maxTokens bounds the work of a login, which tries each.
	maxTokens = 1000
	// AdminName is that of the token which --token gives.
	AdminName = "admin"
)

// Token is one as it is configured.
type Token struct {
	Name       string `yaml:"name"`
	Secret     string `yaml:"secret"`
	SecretFile string `yaml:"secret_file"`
	// Scope is read, write or admin.
	Scope []string `yaml:"scope"`
	// If any of these is given, the token covers only what they name.
	Indexes []string `yaml:"indexes"`
	Tables  []string `yaml:"tables"`
	Topics  []string `yaml:"topics"`
	// WriteRate, unless zero, is in rows a second.
	WriteRate int64 `yaml:"write_rate"`
}

// Validate refuses a token that is wrong in itself.
func (t Token) Validate() error {
	_, err := t.grant()
	return err
}

func (t Token) grant() (*Grant, error) {
	g := &Grant{name: t.Name}
	for _, name := range t.Scope {
		at := slices.Index(scopeNames, name)
		if at < 0 || 1<<at == Inspect {
			return nil, strict.Mistake("scope", "it must be read, write, [read, write] or admin, not %.40q", name)
		}
		g.scopes |= 1 << at
	}
	if t.Indexes != nil || t.Tables != nil || t.Topics != nil {
		g.only = map[Kind][]string{Index: t.Indexes, Table: t.Tables, Topic: t.Topics}
	}
	if err := cmp.Or(checkPatterns("indexes", t.Indexes), checkPatterns("tables", t.Tables), checkPatterns("topics", t.Topics)); err != nil {
		return nil, err
	}
	switch {
	case t.Name == "":
		return nil, errors.New("a token needs a name")
	case (t.Secret == "") == (t.SecretFile == ""):
		return nil, errors.New("a token needs either secret or secret_file")
	case t.Secret != strings.TrimSpace(t.Secret):
		return nil, strict.Mistake("secret", "it starts or ends with white space, which HTTP cannot carry")
	case g.scopes == 0:
		return nil, errors.New("a token needs a scope: read, write, [read, write] or admin")
	case t.WriteRate < 0:
		return nil, strict.Mistake("write_rate", "it cannot be negative")
	case g.scopes&Admin != 0 && g.Limited():
		return nil, errors.New("an admin token cannot be limited, since views, sinks and backups reach all data; give it the scope [read, write]")
	case g.scopes&Admin != 0:
		g.scopes = everything
	case g.scopes&Read != 0 && !g.Limited():
		g.scopes |= Inspect
	}
	if t.WriteRate > 0 {
		g.pace = &pace{rowsPerSecond: t.WriteRate}
	}
	return g, nil
}

func checkPatterns(key string, patterns []string) error {
	for _, pattern := range patterns {
		if pattern == "" || strings.ContainsAny(strings.TrimSuffix(pattern, "*"), "*,") {
			return strict.Mistake(key, "%.100q is neither a name nor a prefix followed by *; write several as [a, b]", pattern)
		}
	}
	return nil
}

func (t Token) secret() (string, error) {
	if t.SecretFile == "" {
		return t.Secret, nil
	}
	data, err := os.ReadFile(t.SecretFile)
	secret := strings.TrimSpace(string(data))
	if err == nil && secret == "" {
		err = fmt.Errorf("%s is empty", t.SecretFile)
	}
	return secret, err
}

// Tokens are those of a server. Nil stands for an open one.
type Tokens struct{ all []credential }

type credential struct {
	*Grant
	secret string
	digest [sha256.Size]byte
}

// NewTokens returns nil if there are none.
func NewTokens(tokens ...Token) (*Tokens, error) {
	if len(tokens) == 0 {
		return nil, nil
	} else if len(tokens) > maxTokens {
		return nil, fmt.Errorf("there may be %d tokens at most", maxTokens)
	}
	set := new(Tokens)
	for _, t := range tokens {
		if err := set.add(t); err != nil {
			return nil, fmt.Errorf("token %q: %w", t.Name, err)
		}
	}
	return set, nil
}

// AdminToken is the token that a bare secret stands for.
func AdminToken(secret string) Token {
	return Token{Name: AdminName, Secret: secret, Scope: []string{"admin"}}
}

func (ts *Tokens) add(t Token) error {
	grant, err := t.grant()
	if err != nil {
		return err
	}
	secret, err := t.secret()
	if err != nil {
		return err
	}
	for _, other := range ts.all {
		if other.name == t.Name {
			return errors.New("another has the same name")
		} else if other.secret == secret {
			return fmt.Errorf("%q has the same secret", other.name)
		}
	}
	ts.all = append(ts.all, credential{grant, secret, sha256.Sum256([]byte(secret))})
	return nil
}

// Digest is equal for servers whose tokens are. It must be kept as secret as they are.
func (ts *Tokens) Digest() string {
	if ts == nil {
		return ""
	}
	lines := make([]string, len(ts.all))
	for i, c := range ts.all {
		lines[i] = fmt.Sprintf("%q %x %d %q", c.name, c.digest, c.scopes, c.only)
		if c.pace != nil {
			lines[i] += fmt.Sprint(c.pace.rowsPerSecond)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// Find returns the grant of the first secret that is a token's. An open server accepts anything.
func (ts *Tokens) Find(secrets ...string) (_ *Grant, found bool) {
	if ts == nil {
		return nil, true
	}
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		digest := sha256.Sum256([]byte(secret)) // Comparing digests hides the length too.
		for i := range ts.all {
			if subtle.ConstantTimeCompare(digest[:], ts.all[i].digest[:]) == 1 {
				return ts.all[i].Grant, true
			}
		}
	}
	return nil, false
}
