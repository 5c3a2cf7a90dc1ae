package clients_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
)

// need returns the path of the first of the programs that is on PATH.
func need(t *testing.T, install string, programs ...string) string {
	t.Helper()
	for _, program := range programs {
		if path, err := exec.LookPath(program); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is not on PATH: install %s", programs[0], install)
	}
	t.Skipf("%s is not on PATH: install %s to run this test", programs[0], install)
	return ""
}

// installing keeps parallel tests from running npm in one folder at once.
var installing sync.Mutex

// install runs npm ci, unless node_modules was made from this very lock file.
func install(t *testing.T) {
	t.Helper()
	installing.Lock()
	defer installing.Unlock()
	const stamp = "node_modules/.installed-lock.json"
	need(t, "Node.js 20 or later", "node")
	npm := need(t, "Node.js 20 or later, with npm", "npm")
	lock, err := os.ReadFile("package-lock.json")
	check(t, err)
	if installed, err := os.ReadFile(stamp); err == nil && bytes.Equal(installed, lock) {
		return
	}
	if out, err := exec.CommandContext(t.Context(), npm, "ci").CombinedOutput(); err != nil {
		t.Fatalf("npm ci: %v\n%s", err, out)
	}
	check(t, os.WriteFile(stamp, lock, 0o600))
}

// chromium prepares a browser test, and returns the variables that name the browser.
func chromium(t *testing.T) []string {
	t.Helper()
	path := need(t, "Chromium", "chromium", "chromium-browser", "google-chrome")
	install(t)
	shell, _ := exec.LookPath("chromium-headless-shell") // it opens a page with far less work
	return []string{"CHROMIUM=" + path, "HEADLESS_SHELL=" + shell}
}

// node runs the tests of NAME.test.js.
func node(t *testing.T, name string, env ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "node", "--test", "--test-reporter=spec", "--test-timeout=1200000", name+".test.js")
	cmd.Env = append(append(os.Environ(), env...), "TOKEN="+token, "JWT_SECRET="+secret)
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	check(t, err)
}

// extractGuide writes each example of the frontend guide to the file in dir that its first line
// names, pointed at server.
func extractGuide(t *testing.T, dir, server string) {
	t.Helper()
	guide, err := os.ReadFile("../../docs/frontend.md")
	check(t, err)
	local := strings.NewReplacer("https://views.example.com", server)
	for _, example := range regexp.MustCompile("(?s)```[jt]s\n// (\\S+)\n(.*?)```").FindAllStringSubmatch(string(guide), -1) {
		check(t, os.WriteFile(filepath.Join(dir, example[1]), []byte(local.Replace(example[2])), 0o600))
	}
	check(t, os.WriteFile(filepath.Join(dir, "package.json"), []byte(`{"type": "module"}`), 0o600))
	modules, err := filepath.Abs("node_modules")
	check(t, err)
	check(t, os.Symlink(modules, filepath.Join(dir, "node_modules")))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
