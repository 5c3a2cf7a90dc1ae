package corrections_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
)

// The second release takes views for undated ones while their history is on its way.
func TestRepairMendsWhatTheSecondReleaseDamaged(t *testing.T) {
	t.Parallel()
	s := newSite(t, apptest.ReleaseAt(t, apptest.Format2))
	a, b := s.serve(), s.serve()
	backfill := func(by int) string {
		return fmt.Sprintf(`by: %d at: %q`, by, time.Now().AddDate(0, 0, -2).Format(time.RFC3339))
	}
	for content, correction := range map[string]apptest.Request{"cleared": clearing("tv", "cleared", "first"), "moved": move("moved", "target")} {
		s.view(a, "tv", content, "1", backfill(7))
		held := s.hold(historyBatch, content)
		written := s.background(func() { s.view(a, "tv", content, "1", backfill(100)) })
		deliver := held()
		apptest.Eventually(t, "the count has landed", func() bool { return s.count(b, content) == 107 })
		s.correct(b, correction)
		deliver()
		<-written
		s.expect(b, content, figure{0, 100})
	}
	s.expect(b, "target", figure{107, 7})
	s.must(a.Stop())
	s.must(b.Stop())

	s.program = program(t)
	if result := s.run("check", "--repair"); !strings.Contains(result.Stdout, "UNKNOWN") || !strings.Contains(result.Stdout, "run `viewcount migrate`") {
		t.Errorf("a repair that lacked this version's tables did not say so: %+v", result)
	}
	s.succeeds(s.run("migrate"))
	// The exit code also judges the test node's settings.
	check := func(flag string, want ...string) {
		t.Helper()
		_, got, _ := strings.Cut(s.run("check", flag).Stdout, "running totals\n")
		for _, line := range want {
			if !strings.Contains(got, line) {
				t.Errorf("check %s does not say %q:\n%s", flag, line, got)
			}
		}
	}
	const cleared, moved = `episode "1" of content "cleared" of service "tv" `, `episode "1" of content "moved" of service "tv" `
	check("--repair=false", "FAIL    "+cleared+"is 100 below its history", "FAIL    "+moved+"is 100 below its history")
	check("--repair", cleared+"was 100 below its history, and is mended", moved+"was 100 below its history, and is mended")
	check("--repair", "no correction left a count below its history")

	server := s.serve()
	s.expect(server, "cleared", dated(100))
	s.expect(server, "moved", dated(100))
	s.expect(server, "target", dated(7))
	var data struct {
		Corrections struct{ Nodes []struct{ Kind string } }
	}
	server.Call(t, apptest.Request{Query: `{ corrections(serviceId: "tv") { nodes { kind } } }`, Token: token}, &data)
	if got := fmt.Sprint(data); strings.Count(got, "REPAIR") != 2 {
		t.Errorf("want a record of each repair, and got %s", got)
	}
	s.correct(server, clearing("tv", "cleared", "second"))
	s.expect(server, "cleared", dated(0))
}
