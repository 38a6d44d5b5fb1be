package monitor

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weirdb/weir/internal/config/strict"
)

// maxAnnotationBytes bounds a template, what it gives, and each value made on the way. Without loops that also bounds its time.
const maxAnnotationBytes = 4 << 10

// preamble gives the names that Prometheus's templates use.
const preamble = "{{$labels := .Labels}}{{$values := .Values}}{{$value := .Value}}"

var (
	errTooLong = fmt.Errorf("it makes more than %d KiB of text", maxAnnotationBytes>>10)
	wideVerb   = regexp.MustCompile(`%[^A-Za-z%]*(\*|\d{3})`)
	// templatePlace is how the errors of text/template begin. Their columns count the preamble.
	templatePlace = regexp.MustCompile(`^template: \w+:[\d:]* (executing "\w+" )?`)
)

// templateData is what a template sees of a group.
type templateData struct {
	Name   string
	Labels map[string]string
	Values map[string]any
	Value  any
}

// number is any numeric value, so that a template need not know whether a column holds integers.
type number float64

// Format implements fmt.Formatter.
func (n number) Format(out fmt.State, verb rune) {
	size, plain := math.Abs(float64(n)), verb == 'v' || verb == 's'
	switch {
	case plain && (size < 1e-3 || size >= 1e21):
		fmt.Fprintf(out, "%.6g", float64(n))
	case plain:
		fmt.Fprint(out, humanize.FtoaWithDigits(float64(n), 6))
	case verb == 'd':
		fmt.Fprintf(out, fmt.FormatString(out, verb), int64(n))
	default:
		fmt.Fprintf(out, fmt.FormatString(out, verb), float64(n))
	}
}

// functions also replace each of text/template's own that can make a text longer.
var functions = template.FuncMap{
	"print":    bounded(fmt.Sprint),
	"println":  bounded(fmt.Sprintln),
	"html":     bounded(template.HTMLEscaper),
	"js":       bounded(template.JSEscaper),
	"urlquery": bounded(func(args ...any) string { return url.QueryEscape(fmt.Sprint(args...)) }),
	"printf": func(format string, args ...any) (string, error) {
		if wideVerb.MatchString(format) || strings.Count(format, "%") > maxEntries {
			return "", errTooLong
		}
		return bounded(func(args ...any) string { return fmt.Sprintf(format, args...) })(args...)
	},
	"humanize": func(n number) string {
		scaled, prefix := humanize.ComputeSI(float64(n))
		return fmt.Sprintf("%.4g%s", scaled, prefix)
	},
	"humanizePercentage": func(n number) string { return fmt.Sprintf("%.4g%%", 100*n) },
	"humanizeDuration": func(seconds number) string {
		return time.Duration(seconds * number(time.Second)).Round(time.Millisecond).String()
	},
}

func bounded(format func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		if len(args) <= maxEntries {
			if text := format(args...); len(text) <= maxAnnotationBytes {
				return text, nil
			}
		}
		return "", errTooLong
	}
}

type templates map[string]*template.Template

func parseTemplates(annotations map[string]string) (templates, error) {
	all := templates{}
	for _, name := range slices.Sorted(maps.Keys(annotations)) {
		if len(annotations[name]) > maxAnnotationBytes {
			return nil, strict.Mistake("annotations", "%s is longer than %d KiB", name, maxAnnotationBytes>>10)
		}
		t, err := template.New(name).Funcs(functions).Option("missingkey=error").Parse(preamble + annotations[name])
		if err != nil {
			return nil, strict.Mistake("annotations", "%s: %s", name, withoutPlace(err))
		} else if len(t.Templates()) > 1 || repeats(t.Root) {
			return nil, strict.Mistake("annotations", "%s: range, define, block and template are not allowed", name)
		}
		all[name] = t
	}
	return all, nil
}

func withoutPlace(err error) string { return templatePlace.ReplaceAllString(err.Error(), "") }

func repeats(node parse.Node) bool {
	switch n := node.(type) {
	case *parse.RangeNode, *parse.TemplateNode:
		return true
	case *parse.ListNode:
		return n != nil && slices.ContainsFunc(n.Nodes, repeats)
	case *parse.IfNode:
		return repeats(n.List) || repeats(n.ElseList)
	case *parse.WithNode:
		return repeats(n.List) || repeats(n.ElseList)
	}
	return false
}

// render puts a template's failure in its text, since that must not hold an alert back.
func (all templates) render(data templateData) map[string]string {
	rendered := make(map[string]string, len(all))
	for name, t := range all {
		var out boundedText
		if err := t.Execute(&out, data); err != nil && !errors.Is(err, errFull) {
			fmt.Fprintf(&out.Builder, "[template error: %s]", clip(withoutPlace(err)))
		}
		rendered[name] = strings.ToValidUTF8(out.String(), "")
	}
	return rendered
}

var errFull = errors.New("the text is full")

type boundedText struct{ strings.Builder }

func (b *boundedText) Write(p []byte) (int, error) {
	if room := maxAnnotationBytes - b.Len(); len(p) > room {
		b.WriteString(string(p[:room]) + "…")
		return room, errFull
	}
	return b.Builder.Write(p)
}
