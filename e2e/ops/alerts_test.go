package ops_test

import (
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"viewcount/internal/ground/telemetry"
	"viewcount/internal/testkit/apptest"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAlertsFire(t *testing.T) {
	t.Parallel()
	tests, manual := readFile(t, "../../deploy/alerts_test.yml"), readFile(t, "../../docs/operations.md")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readFile(t, "../../deploy/alerts.yml"), -1) {
		if !strings.Contains(tests, "alertname: "+alert[1]+"\n") || !strings.Contains(manual, "`"+alert[1]+"`") {
			t.Errorf("%s lacks a test, or its line in the manual", alert[1])
		}
	}
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("this needs promtool, which is in Debian's prometheus package")
	}
	if out, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", "../../deploy/alerts_test.yml").CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}
}

// Inside a bucket a quantile is a guess, which passes a threshold there as soon as the bucket's floor is passed.
func TestLatencyAlertsCompareWithABucketsBound(t *testing.T) {
	thresholds := regexp.MustCompile(`histogram_quantile\(.* > (\S+)`).FindAllStringSubmatch(readFile(t, "../../deploy/alerts.yml"), -1)
	if len(thresholds) == 0 {
		t.Fatal("no rule has a quantile")
	}
	for _, threshold := range thresholds {
		if seconds, _ := strconv.ParseFloat(threshold[1], 64); !slices.Contains(telemetry.LatencyBuckets(), seconds) {
			t.Errorf("%s is none of the bounds %v", threshold[1], telemetry.LatencyBuckets())
		}
	}
}

// An alert on a misspelt name or label would stay silent for ever.
func TestAlertsAndManualNameRealMetrics(t *testing.T) {
	t.Parallel()
	server := apptest.Serve(t, apptest.Cassandra(t)...)
	server.Call(t, episode{"webtoon", "tower", "1"}.increment(), nil)
	server.Call(t, apptest.Request{Query: `{ topContents(serviceId: "webtoon") { __typename } }`}, nil)
	metrics, err := server.Metrics(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	series := slices.Collect(maps.Keys(metrics))
	expect := func(name, label string) {
		t.Helper()
		if !slices.ContainsFunc(series, func(s string) bool { return strings.HasPrefix(s+"{", name+"{") && strings.Contains(s, label) }) {
			t.Errorf("the server has no series %s{%s}", name, label)
		}
	}
	selectors := regexp.MustCompile(`(viewcount_\w+)(\{.*?\})?`).FindAllStringSubmatch(
		strings.Join(regexp.MustCompile(`expr: .*`).FindAllString(readFile(t, "../../deploy/alerts.yml"), -1), "\n"), -1)
	if len(selectors) == 0 {
		t.Fatal("the rules name no metric")
	}
	for _, selector := range selectors {
		expect(selector[1], "")
		for _, matcher := range regexp.MustCompile(`(\w+)=~?"(.*?)"`).FindAllStringSubmatch(selector[2], -1) {
			for value := range strings.SplitSeq(matcher[2], "|") {
				expect(selector[1], matcher[1]+`="`+value+`"`)
			}
		}
	}

	manual, ours := readFile(t, "../../docs/operations.md"), regexp.MustCompile(`^viewcount_(\w+?)(_bucket|_sum|_count)?(\{|$)`)
	for _, s := range series {
		if name := ours.FindStringSubmatch(s); name != nil && !strings.Contains(manual, "`"+name[1]+"`") && !strings.Contains(manual, "`"+name[1]+"{") {
			t.Errorf("docs/operations.md does not list viewcount_%s", name[1])
			manual += "`" + name[1] + "`"
		}
	}
}
