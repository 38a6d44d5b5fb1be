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
)

const greeting = `Type a query on one line, such as L::*:(count(*)) BY source. Leave with exit or Ctrl-D.`

// Prompt answers one query for each line of in. A failed query does not end it,
// but makes it return an error at the end if in is a script rather than a terminal.
func (c *Client) Prompt(ctx context.Context, o QueryOptions, in *os.File, out, notes io.Writer) error {
	interactive := isTerminal(in) && isTerminal(out)
	next := plainLines(in)
	if interactive {
		say(notes, greeting)
		next = editedLines(in, out)
	}
	failed := 0
	for {
		line, err := next(ctx)
		line = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(line), ";"))
		switch {
		case errors.Is(err, io.EOF), line == "exit", line == "quit", line == `\q`:
			if failed > 0 && !interactive {
				return fmt.Errorf("%s had an error", render.Count(failed, "line"))
			}
			return nil
		case err != nil:
			return err
		case line == "" || line[0] == '#':
		case line == "help":
			say(notes, greeting)
		default:
			if err := c.Query(ctx, line, o, out, notes); ctx.Err() != nil {
				return errInterrupted
			} else if err != nil {
				PrintError(notes, err)
				failed++
			}
		}
	}
}

// lineReader returns the next line, or io.EOF.
type lineReader func(context.Context) (string, error)

func plainLines(in io.Reader) lineReader {
	scanner := bufio.NewScanner(in)
	scanner.Buffer(nil, syntax.MaxTextBytes+len("\r\n"))
	return func(ctx context.Context) (string, error) {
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
	}{in, out}, "weir> ")
	descriptor := int(in.Fd())
	return func(ctx context.Context) (string, error) {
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
