package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/weirdb/weir/internal/api/render"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/query/sql"
)

const (
	dqlGreeting = `Type a query on one line, such as L::*:(count(*)) BY source. Leave with exit or Ctrl-D.`
	sqlGreeting = `Type SQL, and end each statement with a semicolon. A transaction runs at its COMMIT. Leave with exit or Ctrl-D.`
	// maxSQLBytes is the most that a server takes in one request.
	maxSQLBytes = 8 << 20
)

// Prompt answers each query in in: a line of DQL, or SQL up to a semicolon. A failed query does not end it,
// but makes it return an error at the end if in is a script rather than a terminal.
func (c *Client) Prompt(ctx context.Context, o QueryOptions, in *os.File, out, notes io.Writer) error {
	interactive := isTerminal(in) && isTerminal(out)
	lines, next, greeting, unit := plainLines(in), nextDQL, dqlGreeting, "line"
	if o.SQL {
		next, greeting, unit = nextSQL, sqlGreeting, "statement"
	}
	if interactive {
		say(notes, "%s", greeting)
		lines = editedLines(in, out)
	}
	failed := 0
	for {
		text, err := next(ctx, lines)
		switch word := bare(text); {
		case errors.Is(err, io.EOF), leaves(word):
			if failed > 0 && !interactive {
				return fmt.Errorf("%s had an error", render.Count(failed, unit))
			}
			return nil
		case err != nil:
			return err
		case word == "" || word[0] == '#':
		case word == "help":
			say(notes, "%s", greeting)
		default:
			if err := c.Query(ctx, text, o, out, notes); ctx.Err() != nil {
				return errInterrupted
			} else if err != nil {
				PrintError(notes, err)
				failed++
			}
		}
	}
}

func bare(text string) string {
	return strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(text), ";"))
}

func leaves(word string) bool { return word == "exit" || word == "quit" || word == `\q` }

func nextDQL(ctx context.Context, lines lineReader) (string, error) {
	line, err := lines(ctx, "weir> ")
	return bare(line), err
}

// nextSQL gathers a whole transaction, since each request is a session of its own.
func nextSQL(ctx context.Context, lines lineReader) (string, error) {
	var text strings.Builder
	for prompt := "weir> "; text.Len() <= maxSQLBytes; prompt = "  ... " {
		line, err := lines(ctx, prompt)
		word, first := bare(line), text.Len() == 0
		switch {
		case errors.Is(err, io.EOF) && !first:
			return text.String(), nil
		case err != nil, first && (word == "" || word == "help" || leaves(word)):
			return line, err
		}
		if text.WriteString(line + "\n"); (first || strings.Contains(line, ";")) && sql.IsComplete(text.String()) {
			return text.String(), nil
		}
	}
	return "", fmt.Errorf("a statement or transaction is longer than %d MiB; send it with psql", maxSQLBytes>>20)
}

// lineReader returns the next line, or io.EOF.
type lineReader func(ctx context.Context, prompt string) (string, error)

func plainLines(in io.Reader) lineReader {
	scanner := bufio.NewScanner(in)
	scanner.Buffer(nil, syntax.MaxTextBytes+len("\r\n"))
	return func(ctx context.Context, _ string) (string, error) {
		return interruptible(ctx, func() (string, error) {
			switch {
			case scanner.Scan():
				return scanner.Text(), nil
			case errors.Is(scanner.Err(), bufio.ErrTooLong):
				return "", errors.New("the query text limit of 1 MiB is exceeded")
			case scanner.Err() != nil:
				return "", scanner.Err()
			}
			return "", io.EOF
		})
	}
}

// editedLines keeps the terminal raw only while a line is typed, so that Ctrl-C can stop a query.
func editedLines(in *os.File, out io.Writer) lineReader {
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{in, out}, "")
	descriptor := int(in.Fd())
	return func(ctx context.Context, prompt string) (string, error) {
		editor.SetPrompt(prompt)
		saved, err := term.MakeRaw(descriptor)
		if err != nil {
			return "", err
		}
		if width, height, err := term.GetSize(descriptor); err == nil && width > 0 {
			_ = editor.SetSize(width, height) // A failure to redraw shows in ReadLine too.
		}
		line, err := interruptible(ctx, editor.ReadLine)
		if errors.Join(term.Restore(descriptor, saved), err) != nil {
			fmt.Fprintln(out)
		}
		return line, err
	}
}
