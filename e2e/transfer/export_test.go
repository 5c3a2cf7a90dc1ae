package transfer_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
)

func TestASiteMovesWithItsHistory(t *testing.T) {
	apptest.EachStore(t, func(t *testing.T, store []string) {
		old, now := serve(t), time.Now().UTC().Truncate(15*time.Minute)
		// As an export writes it: the ids are =1+1, '=1+1 and a,"b".
		file := header + ",at\nblog,\"'\t=1+1\",'=1+1,-4,\nblog,\"a,\"\"b\"\"\",007,1,\n"
		for i := range 1500 {
			file += fmt.Sprintf("tv,드라마,%d,%d,%s\n", i%50, i+1, now.Add(-time.Duration(i)*75*time.Minute).Format(time.RFC3339))
		}
		file += "tv,드라마,7,5000000000,\n"
		old.run(true, []string{"import", save(t, file), "--allow-negative"})
		old.exports(file, "--history")

		next := serve(t, store...)
		cmd := apptest.Binary(t).Command(t.Context(), next.args("import", "-", "--allow-negative")...)
		cmd.Stdin = strings.NewReader(old.export("--history"))
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		next.exports(file, "--history")
		next.exports(old.export())
		next.exports(header+"\nblog,\"'\t=1+1\",'=1+1,-4\nblog,\"a,\"\"b\"\"\",007,1\n", "--service", "blog")

		var got struct{ Episode struct{ ViewCount int64 } }
		next.Call(t, apptest.Request{Query: `{ episode(serviceId: "blog", contentId: "=1+1", episodeId: "'=1+1") { viewCount } }`}, &got)
		if got.Episode.ViewCount != -4 {
			t.Errorf("the episode with formulas for ids has %d views", got.Episode.ViewCount)
		}
	})
}

func TestAnExportThatIsCutShortFailsAndCannotBeImported(t *testing.T) {
	s := serve(t)
	s.imports(manyRows(3000))
	// Like an HTTP/1.0 proxy, this one passes a broken stream on as if it had ended well.
	cut := s.behind(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		whole := httptest.NewRecorder()
		server.ServeHTTP(whole, r)
		first, _ := whole.Body.ReadBytes('\n')
		_, _ = w.Write(first)
	})
	partial := cut.run(false, []string{"export"}, "cut short after 1000 rows").Stdout
	s.refuses(partial, "export again")
	s.exports(manyRows(3000))
}
