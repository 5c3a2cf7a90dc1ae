package embedded

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/klauspost/compress/gzip"
)

// checkpoints is the folder, inside the store's, that holds a backup's hard links while it is sent.
const checkpoints = ".checkpoints"

// Backup writes the store as it is at one moment, as a gzipped tar of its files. Writes go on meanwhile.
// Only a whole archive has gzip's trailer, so one that is cut short anywhere cannot be unpacked.
func (s *Store) Backup(w io.Writer) (err error) {
	parent := filepath.Join(s.dir, checkpoints)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	temporary, err := os.MkdirTemp(parent, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(temporary)) }()
	dir := filepath.Join(temporary, "store")
	if err := s.db.Checkpoint(dir, pebble.WithFlushedWAL()); err != nil {
		return err
	}
	zipped, err := gzip.NewWriterLevel(w, gzip.BestSpeed) // most files are compressed already
	if err != nil {
		return err
	}
	archive := tar.NewWriter(zipped)
	if err := archive.AddFS(os.DirFS(dir)); err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return zipped.Close()
}

// Restore makes a store in dir, which must be absent or empty, from the archive that fetch returns.
// The store appears only once every file is on disk and every record has been read back. It returns
// how many records there are.
func Restore(ctx context.Context, dir string, fetch func() (io.ReadCloser, error)) (records int, err error) {
	dir = filepath.Clean(dir)
	partial, err := stage(dir)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(partial)) }()

	archive, err := fetch()
	if err != nil {
		return 0, err
	}
	defer func() { _ = archive.Close() }()
	if err := unpack(archive, partial); err != nil {
		return 0, fmt.Errorf("the backup did not arrive whole, and nothing was kept: %w", err)
	}
	if records, err = Verify(ctx, partial, slog.New(slog.DiscardHandler)); err != nil {
		return 0, fmt.Errorf("the backup cannot be read back, and nothing was kept: %w", err)
	}
	if err := syncDir(partial); err != nil {
		return 0, err
	}
	if filepath.Dir(partial) == dir {
		return records, moveFiles(partial, dir)
	}
	if err := os.Rename(partial, dir); err != nil {
		return 0, err
	}
	return records, syncDir(filepath.Dir(dir))
}

// stage makes the folder that a copy is put together in: beside a new dir, and inside one that exists,
// since a working directory, a link or a mounted volume cannot be replaced.
func stage(dir string) (string, error) {
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
			return "", err
		}
		return os.MkdirTemp(filepath.Dir(dir), filepath.Base(dir)+".partial-")
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != "lost+found" { // which a new ext4 volume comes with
			err = fmt.Errorf("it holds %q", entry.Name())
			break
		}
	}
	partial := filepath.Join(dir, "unfinished-backup") // one name, so that a second backup cannot join in
	if err == nil {
		err = os.Mkdir(partial, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("%s is taken, and was left as it is; name a new or an empty folder: %w", dir, err)
	}
	return partial, nil
}

// moveFiles moves the manifest's marker last, since that is what makes a folder a store.
func moveFiles(from, to string) error {
	for _, last := range []bool{false, true} {
		entries, err := os.ReadDir(from)
		for _, entry := range entries {
			if name := entry.Name(); err == nil && last == strings.HasPrefix(name, "marker.manifest.") {
				err = os.Rename(filepath.Join(from, name), filepath.Join(to, name))
			}
		}
		if err := errors.Join(err, syncDir(to)); err != nil {
			return err
		}
	}
	return nil
}

// A store's folder is flat, and its names are plain.
var storeFile = regexp.MustCompile(`^\w[\w.-]*$`)

func unpack(r io.Reader, dir string) error {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(unzipped); ; {
		switch entry, err := archive.Next(); {
		case errors.Is(err, io.EOF):
			_, err = io.Copy(io.Discard, unzipped) // the checksum comes last
			return err
		case err != nil:
			return err
		case entry.Typeflag != tar.TypeReg || !storeFile.MatchString(entry.Name) || !filepath.IsLocal(entry.Name):
			return fmt.Errorf("it holds %q, which is no file of a store", entry.Name)
		default:
			if err := save(filepath.Join(dir, entry.Name), archive); err != nil {
				return err
			}
		}
	}
}

func save(path string, r io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, r)
	return errors.Join(err, file.Sync(), file.Close())
}

func syncDir(dir string) error {
	file, err := vfs.Default.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
