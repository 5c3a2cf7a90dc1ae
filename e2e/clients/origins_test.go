package clients_test

import (
	"testing"

	"viewcount/internal/testkit/apptest"
)

func TestOrigins(t *testing.T) {
	browser := chromium(t)
	serve := func(origins string) string { return apptest.Serve(t, "--cors-origins", origins).URL }
	node(t, "origins", append(browser, "SERVER="+serve("http://site.test,http://127.0.0.1:*"), "ALL="+serve("*"), "NULL="+serve("http://site.test,null"))...)
}
