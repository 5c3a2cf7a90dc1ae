package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"viewcount/cassandra"
	"viewcount/embedded"
	"viewcount/views"
)

type checkCmd struct {
	DataDir string `default:"./data" help:"The embedded store's folder, which no server may have open."`
	Repair  bool   `help:"Mend each running total that differs from the sum of its episodes."`
	storeFlags
}

func (*checkCmd) Help() string {
	return `It exits with 1 if anything fails, or could not be looked at.

Examples:

	viewcount check --cassandra-hosts db1,db2
	viewcount check --cassandra-hosts db1,db2 --repair
	viewcount check --data-dir /backups/monday`
}

func (c *checkCmd) Run(ctx context.Context, con *console) error {
	cfg, err := c.config(con, nil)
	if err != nil {
		return err
	}
	list := &checklist{out: con.out}
	if len(cfg.Hosts) == 0 {
		err = c.checkEmbedded(ctx, cfg.Log, list)
	} else {
		err = c.checkCassandra(ctx, cfg, newProgress(con.err), list)
	}
	if err != nil {
		return err
	}
	return list.conclude()
}

func (c *checkCmd) checkCassandra(ctx context.Context, cfg cassandra.Config, bar *progress, list *checklist) error {
	findings, err := cassandra.CheckCluster(ctx, cfg)
	for _, f := range findings {
		list.add(f.Subject, f.Verdict, "%s", f.Text)
	}
	if err != nil {
		return err
	}
	report, err := cassandra.CheckTotals(ctx, cfg, c.Repair, bar.show)
	bar.clear()
	switch {
	case errors.Is(err, cassandra.ErrNoTotals), errors.Is(err, cassandra.ErrNotMigrated):
		list.add(totalsSubject, cassandra.Note, "none to compare: %v", err)
	case err != nil:
		list.add(totalsSubject, cassandra.Unknown, "%v", err)
	default:
		c.listTotals(report, list)
	}
	return nil
}

const totalsSubject = "running totals"

func (c *checkCmd) listTotals(report views.TotalsReport, list *checklist) {
	for _, d := range report.Drifts {
		name, gap := fmt.Sprintf("content %q of service %q", d.Content, d.Service), fmt.Sprintf("%d below", d.Missing)
		if d.Content == "" {
			name = fmt.Sprintf("service %q", d.Service)
		}
		if d.Missing < 0 {
			gap = fmt.Sprintf("%d above", -d.Missing)
		}
		if c.Repair {
			list.add(totalsSubject, cassandra.OK, "%s was %s its sum, and is mended", name, gap)
		} else {
			list.add(totalsSubject, cassandra.Fail, "%s is %s its sum; mend it with --repair", name, gap)
		}
	}
	if len(report.Drifts) == 0 {
		list.add(totalsSubject, cassandra.OK, "all %d contents equal the sums of their episodes", report.Contents)
	}
	if report.Busy > 0 {
		list.add(totalsSubject, cassandra.Note, "%d kept changing, and agree to within the views that came meanwhile; --repair reads them exactly", report.Busy)
	}
}

func (c *checkCmd) checkEmbedded(ctx context.Context, log *slog.Logger, list *checklist) (err error) {
	subject := "store " + c.DataDir
	records, err := embedded.Verify(ctx, c.DataDir, log)
	if errors.Is(err, embedded.ErrDamaged) {
		list.add(subject, cassandra.Fail, "%v", err)
		return nil
	}
	if err != nil {
		return err
	}
	list.add(subject, cassandra.OK, "all %d records can be read", records)

	store, err := embedded.Open(c.DataDir, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	if err := store.Ping(ctx); err != nil {
		list.add(subject, cassandra.Fail, "it would refuse writes (%v)", errors.Unwrap(err))
	} else {
		list.add(subject, cassandra.OK, "its disk has room for writes")
	}
	report, err := store.CheckTotals(ctx, c.Repair)
	if err == nil {
		c.listTotals(report, list)
	}
	return err
}

// A checklist prints findings under their subjects, as they are made.
type checklist struct {
	out           io.Writer
	subject       string
	count, failed int
}

func (l *checklist) add(subject string, verdict cassandra.Verdict, format string, args ...any) {
	if subject != l.subject {
		l.subject = subject
		_, _ = fmt.Fprintln(l.out, subject)
	}
	_, _ = fmt.Fprintf(l.out, "  %-8s%s\n", verdict, fmt.Sprintf(format, args...))
	l.count++
	if !verdict.Passes() {
		l.failed++
	}
}

func (l *checklist) conclude() error {
	if l.failed > 0 {
		return fmt.Errorf("%d of %d checks did not pass", l.failed, l.count)
	}
	_, err := fmt.Fprintf(l.out, "All %d checks pass.\n", l.count)
	return err
}
