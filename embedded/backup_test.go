package embedded_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"viewcount/embedded"
)

func fetching(archive []byte) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }
}

// refuse expects an archive to fail with a message, and to leave nothing in or beside its folder.
func refuse(t *testing.T, parent string, archive []byte, says string) {
	t.Helper()
	_, err := embedded.Restore(t.Context(), filepath.Join(parent, "copy"), fetching(archive))
	if left, _ := os.ReadDir(parent); err == nil || !strings.Contains(err.Error(), says) || len(left) > 0 {
		t.Fatalf("an archive of %d bytes gave %v and left %v; want %q and nothing", len(archive), err, left, says)
	}
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestBackupIsWholeOrAbsent(t *testing.T) {
	t.Parallel()
	dir, parent := t.TempDir(), t.TempDir()
	store, err := embedded.Open(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	var buffer bytes.Buffer
	if err := store.Backup(&buffer); err != nil {
		t.Fatal(err)
	}
	if err := store.Backup(brokenWriter{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a backup that nobody received gave %v", err)
	}
	if left, _ := filepath.Glob(filepath.Join(dir, "*", "*")); left != nil {
		t.Errorf("backups left %v in the store", left)
	}

	archive := buffer.Bytes()
	for cut := 1; cut <= len(archive); cut += 1 + cut/4 {
		refuse(t, parent, archive[:len(archive)-cut], "did not arrive whole")
	}
	refuse(t, parent, nil, "did not arrive whole")
	changed := bytes.Clone(archive)
	changed[len(changed)-6] ^= 1
	refuse(t, parent, changed, "checksum")

	// An empty folder will do, and one that holds anything is never written to.
	if records, err := embedded.Restore(t.Context(), parent, fetching(archive)); records == 0 || err != nil {
		t.Fatalf("the whole archive gave %d records, %v", records, err)
	}
	for _, taken := range []string{parent, filepath.Join(parent, "LOCK")} {
		if _, err := embedded.Restore(t.Context(), taken, fetching(archive)); err == nil || !strings.Contains(err.Error(), "is taken") {
			t.Errorf("restoring onto %s gave %v", taken, err)
		}
	}
	restored, err := embedded.Open(parent, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer restored.Close()
	if !bytes.Equal(restored.Secret(), store.Secret()) {
		t.Error("the copy is another store")
	}
}

func TestRestoreTakesOnlyAStoresFiles(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	archiveOf := func(entries ...tar.Header) []byte {
		var buffer bytes.Buffer
		zipped := gzip.NewWriter(&buffer)
		archive := tar.NewWriter(zipped)
		for _, entry := range entries {
			if err := archive.WriteHeader(&entry); err != nil {
				t.Fatal(err)
			}
		}
		if err := errors.Join(archive.Close(), zipped.Close()); err != nil {
			t.Fatal(err)
		}
		return buffer.Bytes()
	}
	for _, entry := range []tar.Header{
		{Name: "../outside"}, {Name: filepath.Join(parent, "absolute")}, {Name: "a/b"}, {Name: `..\outside`}, {Name: ".."}, {Name: "a\n"},
		{Name: "link", Typeflag: tar.TypeSymlink, Linkname: parent}, {Name: "link", Typeflag: tar.TypeLink, Linkname: "LOCK"},
		{Name: "folder", Typeflag: tar.TypeDir}, {Name: "pipe", Typeflag: tar.TypeFifo},
	} {
		refuse(t, parent, archiveOf(entry), "no file of a store")
	}
	refuse(t, parent, archiveOf(tar.Header{Name: "twice"}, tar.Header{Name: "twice"}), "exists")
	refuse(t, parent, archiveOf(tar.Header{Name: "README"}), "cannot be read back")
}

func TestRestoreFillsAnEmptyFolderInPlace(t *testing.T) {
	store, err := embedded.Open(t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	var archive bytes.Buffer
	if err := errors.Join(store.Backup(&archive), store.Close()); err != nil {
		t.Fatal(err)
	}
	here, linked, volume, link := t.TempDir(), t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "link")
	t.Chdir(here)
	if err := errors.Join(os.Symlink(linked, link), os.Mkdir(filepath.Join(volume, "lost+found"), 0o700)); err != nil {
		t.Fatal(err)
	}
	for name, dir := range map[string]string{".": here, link: linked, volume: volume} {
		before, _ := os.Stat(dir)
		if _, err := embedded.Restore(t.Context(), name, fetching(archive.Bytes()[:100])); err == nil {
			t.Errorf("%s took a part of an archive", name)
		}
		written, err := embedded.Restore(t.Context(), name, fetching(archive.Bytes()))
		read, readErr := embedded.Verify(t.Context(), dir, slog.New(slog.DiscardHandler))
		if after, _ := os.Stat(dir); err != nil || readErr != nil || read != written || !os.SameFile(before, after) {
			t.Errorf("%s: wrote %d records, %v; read %d, %v; the same folder: %t", name, written, err, read, readErr, os.SameFile(before, after))
		}
	}
}
