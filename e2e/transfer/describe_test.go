package transfer_test

import (
	"strings"
	"testing"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/texttest"
)

func TestADescribedGroupExportsByItsToken(t *testing.T) {
	eachPair(t, func(t *testing.T, a, b site) {
		a.imports(header + "\ntv,moon,1,5\ntv,tower,1,7\nradio,moon,1,9\n")
		episodes := texttest.Repeat(1500, "tv,moon,#,"+strings.Repeat("<", 200)+",,#\n") // more than one call holds
		file := save(t, "service_id,content_id,episode_id,name,groups,position\ntv,moon,,달빛,kim|drama,\ntv,tower,,Tower,drama,\n"+strings.ReplaceAll(episodes, "\n ", "\n"))
		const read = `{ content(serviceId: "tv", contentId: "moon") { name } episode(serviceId: "tv", contentId: "moon", episodeId: "1499") { position } }`
		a.run(true, []string{"describe", file, "--dry-run"}, "2 of contents, 1500 of episodes", "nothing was written")
		a.run(false, []string{"describe", save(t, "service_id,content_id,name\ntv,moon,Moon\ntv,,None\n")}, "line 3", "nothing was written")
		a.answers(read, `{"content":{"name":null},"episode":{"position":null}}`)
		a.run(true, []string{"describe", file}, "Described 1502 rows")
		b.answers(read, `{"content":{"name":"달빛"},"episode":{"position":1499}}`)

		kim := strings.TrimSpace(apptest.Run(t, "token", "--jwt-secret", jwtSecret, "--role", "analyst", "--groups", "kim").Stdout)
		asKim := func(args ...string) string {
			result := apptest.Run(t, append(args, "--url", b.URL, "--admin-token", kim)...)
			return result.Stdout + result.Stderr
		}
		texttest.Expect(t, asKim("describe", file), "nothing was written", "out of scope")
		texttest.Expect(t, asKim("export"), "tv,moon,1,5", "Exported 1 row.")
		texttest.Expect(t, asKim("export", "--by", "content"), "tv,moon,5", "Exported 1 row.")
		texttest.Expect(t, asKim("export", "--service", "radio", "--history"), "Exported 0 rows.")

		a.run(true, []string{"describe", "--clear-empty", save(t, "service_id,content_id,groups\ntv,moon,\ntv,tower,kim\n")})
		apptest.Eventually(t, "the token follows the catalogue", func() bool { return strings.Contains(asKim("export"), "tv,tower,1,7") })
		texttest.Expect(t, asKim("export"), "Exported 1 row.")
	})
}
