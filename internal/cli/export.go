package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"viewcount/internal/transfer"
	"viewcount/views"
)

type exportCmd struct {
	Remote remoteFlags `embed:""`

	Service string `placeholder:"ID" help:"Export this service alone."`
	History bool   `help:"Add a dated row for each quarter of an hour with views. The undated row then holds the remainder."`
	Since   string `placeholder:"FILE" help:"With --history: only the rows that changed since the run that wrote FILE, with 0 for one that was emptied. With no FILE yet, all rows."`

	RetryFor time.Duration `default:"2m" help:"With --since: how long to keep trying while the server or its store is away."`

	From     string `placeholder:"TIME" help:"Give the views from this day or time on, in place of all-time counts."`
	To       string `placeholder:"TIME" help:"The end of that span, which is left out of it."`
	By       string `default:"episode" enum:"episode,content" help:"One row for each episode, or for each content."`
	TimeZone string `default:"UTC" placeholder:"UTC" help:"The zone of a --from or --to that names none."`
}

func (*exportCmd) Help() string {
	return `The CSV goes to standard output, and import reads it unless it has sums of a span or of contents. If the export is cut short, the exit status is not 0. An analyst's signed token, given as --admin-token, exports its own titles.

Examples:

	viewcount export > totals.csv
	viewcount export --service blog --history > blog.csv
	viewcount export --history --since warehouse.state > changes.csv
	viewcount export --from 2026-03-01 --to 2026-04-01 --time-zone Asia/Seoul --by content > march.csv`
}

func (c *exportCmd) Run(ctx context.Context, con *console) error {
	client, err := c.Remote.client(con)
	if err != nil {
		return err
	}
	what, err := c.what()
	if err != nil {
		return err
	}
	bar := newProgress(con.err)
	if isTerminal(con.out) { // the bar would run into the rows
		bar = newProgress(io.Discard)
	}
	var result transfer.Exported
	progress := func(done int) { bar.show("exporting", done, -1) }
	if client.Patience = c.RetryFor; c.Since != "" {
		result.Rows, err = client.Feed(ctx, con.out, c.Service, c.Since, progress)
	} else {
		result, err = client.Export(ctx, con.out, what, progress)
	}
	bar.clear()
	if err != nil {
		return err
	}
	if !what.Spanned() {
		_, _ = fmt.Fprintf(con.err, "Exported %s.\n", rows(result.Rows))
		return nil
	}
	const grain = 15 * time.Minute
	_, _ = fmt.Fprintf(con.err, "Exported %s, with the views from %s up to %s.\n", rows(result.Rows),
		what.From.Truncate(grain).Format(time.RFC3339), what.To.Add(grain-1).Truncate(grain).Format(time.RFC3339))
	if what.From.Before(result.HistorySince) {
		_, _ = fmt.Fprintf(con.err, "Warning: the server keeps history only from %s (--history-days), so the figures lack earlier views.\n",
			result.HistorySince.In(what.From.Location()).Format(time.RFC3339))
	}
	return nil
}

func (c *exportCmd) what() (views.Export, error) {
	zone, err := loadZone(c.TimeZone)
	if err != nil {
		return views.Export{}, err
	}
	from, fromErr := parseBound("--from", c.From, zone)
	to, toErr := parseBound("--to", c.To, zone)
	what := views.Export{Service: c.Service, History: c.History, ByContent: c.By == "content", From: from, To: to}
	if c.Since != "" && (!c.History || c.From+c.To != "") {
		return what, errors.New("--since follows all of the history, so it needs --history, and does not go with --from or --to")
	}
	return what, cmp.Or(fromErr, toErr, what.Check())
}

// parseBound returns the zero time for no text.
func parseBound(flag, text string, zone *time.Location) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := transfer.ParseTime(strings.TrimSpace(text), zone)
	if err != nil {
		return t, fmt.Errorf("%s %.80q %w", flag, text, err)
	}
	if t.Unix() < 0 {
		return t, fmt.Errorf("%s is before 1970; give a later time", flag)
	}
	return t.In(cmp.Or(zone, time.UTC)), nil
}
