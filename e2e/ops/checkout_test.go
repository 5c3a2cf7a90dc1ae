package ops_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Git for Windows turns line ends into CRLF by default, and then no script's first line names a shell.
func TestAWindowsCheckoutKeepsEveryFile(t *testing.T) {
	t.Parallel()
	files, err := exec.CommandContext(t.Context(), "git", "-C", "../..", "ls-files", "-z").Output()
	if err != nil || len(files) == 0 {
		t.Skip("this needs a git checkout")
	}
	dir := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "git", "-C", "../..", "-c", "core.autocrlf=true", "checkout-index", "--all", "--prefix", dir+"/").CombinedOutput(); err != nil {
		t.Fatalf("checking out: %v\n%s", err, out)
	}
	for file := range strings.SplitSeq(strings.TrimSuffix(string(files), "\x00"), "\x00") {
		if text := readFile(t, filepath.Join(dir, file)); strings.Contains(text, "\r\n") && text != readFile(t, filepath.Join("../..", file)) {
			t.Fatalf("%s has gained carriage returns", file)
		}
	}
}
