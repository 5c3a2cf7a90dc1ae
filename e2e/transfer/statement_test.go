package transfer_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/internal/transfer"
)

func TestAStatementIsWrittenForItsReaderAndOutlastsItsServer(t *testing.T) {
	s, dir := serve(t, "--tag", "country=KR,US"), t.TempDir()
	midnight := func(ago int) string {
		return time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -ago).Format(time.RFC3339)
	}
	closing := func(name string, from, to int) string {
		return fmt.Sprintf(`mutation { closeStatement(serviceId: "tv", name: %q, from: %q, to: %q) { views adjustments } }`, name, midnight(from), midnight(to))
	}
	s.imports(fmt.Sprintf("%s,at,tag_country\ntv,moon,1,5,%s,KR\ntv,tower,1,7,%[2]s,\ntv,moon,2,3,%s,US\ntv,tower,1,20,%[3]s,US\n", header, midnight(9), midnight(4)))
	s.ask(`mutation { describe(serviceId: "tv", entries: [{contentId: "moon", groups: ["kim"]}]) }`)
	s.ask(closing("old", 10, 5))
	s.ask(`mutation { moveEpisode(serviceId: "tv", from: {contentId: "moon", episodeId: "1"}, to: {contentId: "tower", episodeId: "1"}, reason: "r", idempotencyKey: "k") { id } }`)
	s.answers(closing("new", 5, 1), `{"closeStatement":{"views":23,"adjustments":0}}`)

	const kims = "statement,service_id,content_id,episode_id,views,adjusts,tag_country\nnew,tv,moon,1,-5,old,KR\nnew,tv,moon,2,3,,US\n"
	const whole = kims + "new,tv,tower,1,5,old,KR\nnew,tv,tower,1,20,,US\n"
	digest, command := fmt.Sprintf("%x", sha256.Sum256([]byte(whole))), []string{"statement", "new", "--service", "tv"}
	storetest.Equal(t, "a group's lines", s.run(true, append(command, "--group", "kim")).Stdout, kims)
	s.run(false, []string{"statement", "none", "--service", "tv"}, `no statement named "none"`)
	storetest.Equal(t, "without a token", s.Status(t.Context(), "/statement?service=tv&name=new"), http.StatusForbidden)

	const read = `{ service(serviceId: "tv") { statement(name: "new") { views adjustments digest tower: lines(contentId: "tower") { nodes { views } } } } }`
	s.answers(read, `{"service":{"statement":{"views":23,"adjustments":0,"digest":"`+digest+`","tower":{"nodes":[{"views":5},{"views":20}]}}}}`)
	ask := func(claims ...string) (token, answer string) {
		token = strings.TrimSpace(apptest.Run(t, append([]string{"token", "--jwt-secret", jwtSecret, "--role", "analyst"}, claims...)...).Stdout)
		response, err := s.Post(t.Context(), apptest.Request{Query: read, Token: token})
		return token, fmt.Sprint(string(response.Data), response.Errors, err)
	}
	for _, claim := range [][]string{{"--groups", "kim"}, {"--contents", "moon,other"}} {
		creator, answer := ask(claim...)
		texttest.Expect(t, answer, `{"views":3,"adjustments":-5,"digest":null,"tower":{"nodes":[]}}`)
		storetest.Equal(t, "a creator's file", apptest.Run(t, append(command, "--url", s.URL, "--admin-token", creator)...).Stdout, kims)
	}
	_, answer := ask("--contents", "moon", "--episodes", "2")
	texttest.Expect(t, answer, `{"views":3,"adjustments":0,"digest":null`)
	_, answer = ask("--services", "radio")
	texttest.Expect(t, answer, `"statement":null`, "out of scope")

	s.behind(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", transfer.StatementType)
		w.Header().Set(transfer.StatementDigest, digest)
		_, _ = w.Write([]byte(kims))
	}).run(false, command, "it was closed with "+digest, "NOT WHOLE")

	s.run(true, []string{"backup", dir})
	s.Kill()
	storetest.Equal(t, "restarting", s.Restart(t.Context()), nil)
	for _, later := range []site{s, serve(t, "--data-dir", dir)} { // which declares no tags
		storetest.Equal(t, "the whole file", later.run(true, command, digest).Stdout, whole)
		later.answers(closing("next", 1, 0), `{"closeStatement":{"views":0,"adjustments":0}}`)
	}
}
