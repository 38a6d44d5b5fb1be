package httpapi

import (
	"errors"
	"net/http"
	"strings"

	"github.com/weirdb/weir/internal/db"
	"github.com/weirdb/weir/internal/query/dql/syntax"
	"github.com/weirdb/weir/internal/storage/table"
)

// DeleteReply is the reply of /v1/delete.
type DeleteReply struct {
	Matched  int64    `json:"matched"`
	Deleted  int64    `json:"deleted"` // zero in a dry run
	DryRun   bool     `json:"dry_run"`
	Warnings []string `json:"warnings,omitempty"`
}

func (h *Handler) serveDelete(x *exchange) error {
	p, err := h.readForm(x, "this route takes a form, not JSON: q=SELECTOR, and perhaps start, end, tz and dry_run")
	if err != nil {
		return err
	}
	deletion := p.deletion(x.db)
	if err := p.closeStrictly(); err != nil {
		return err
	}
	if len(deletion.Text) > syntax.MaxTextBytes {
		return tooLarge("query text", syntax.MaxTextBytes)
	}
	deleted, err := x.db.Delete(x.request.Context(), deletion)
	if errors.Is(err, table.ErrInDoubt) {
		return refusal(http.StatusInternalServerError, CodeInDoubt, "%v; either all of its rows were deleted or none, so repeat it", err)
	} else if err != nil {
		return err
	}
	reply := DeleteReply{Matched: deleted.Rows, DryRun: deletion.DryRun, Warnings: deleted.Warnings}
	if !deletion.DryRun {
		reply.Deleted = deleted.Rows
		// The selector is left out, as it often quotes what was to be erased.
		h.options.Logger.Info("deleted", "rows", deleted.Rows)
	}
	return x.replyJSON(http.StatusOK, reply)
}

func (p *parameters) deletion(database *db.DB) (d db.Deletion) {
	if d.Text = p.text("q"); strings.TrimSpace(d.Text) == "" {
		p.fail("give a selector as q, such as q=L::nginx { status = 500 } [2h:1h]")
	}
	d.Now, d.Zone, d.DryRun = database.Now(), p.zone(), p.flag("dry_run")
	d.Start, d.End = p.instant("start", d.Now, d.Zone), p.instant("end", d.Now, d.Zone)
	// A query reads these as unset, but here a script's empty variable would widen the delete.
	for _, name := range []string{"start", "end"} {
		if p.values.Has(name) && strings.TrimSpace(p.values.Get(name)) == "" {
			p.fail("%s is empty; give a time, or leave it out", name)
		}
	}
	return d
}
