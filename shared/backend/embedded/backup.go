package embedded

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	backupLockFile = "backup.lock"
	// snapshotDir is inside the state directory, since a hard link cannot cross file systems.
	// It is emptied, so its name is one that nobody would give a folder of their own.
	snapshotDir = ".perch-snapshot"
)

// Backup writes a zip archive of the state in dir as it is at one moment, whether or not a server has it open.
// The archive also holds those of the extra files of dir that exist.
func Backup(dir string, to io.Writer, extra ...string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, databaseFile)); err != nil {
		return fmt.Errorf("it is not a data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, backupLockFile), flock.SetPermissions(privateFileMode))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("wait for other backups: %w", err)
	}
	snapshot := filepath.Join(dir, snapshotDir)
	err = takeSnapshot(dir, snapshot, extra)
	if err == nil {
		archive := zip.NewWriter(to)
		err = errors.Join(archive.AddFS(os.DirFS(snapshot)), archive.Close())
	}
	return errors.Join(err, os.RemoveAll(snapshot), lock.Unlock())
}

func takeSnapshot(dir, snapshot string, extra []string) error {
	if err := os.RemoveAll(snapshot); err != nil { // which a backup that was killed has left
		return err
	}
	if err := os.MkdirAll(filepath.Join(snapshot, blobsDir), privateDirMode); err != nil {
		return err
	}
	if err := os.Link(filepath.Join(dir, keyFile), filepath.Join(snapshot, keyFile)); err != nil {
		return err
	}
	for _, name := range extra {
		err := os.Link(filepath.Join(dir, name), filepath.Join(snapshot, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	reader, err := connect(filepath.Join(dir, databaseFile))
	if err != nil {
		return err
	}
	copied := filepath.Join(snapshot, databaseFile)
	if err = freeze(reader, dir, snapshot); err == nil {
		err = reader.db.Backup("main", copied)
	}
	if err := errors.Join(err, reader.close()); err != nil {
		return fmt.Errorf("copy the database: %w", err)
	}
	return withConnection(copied, compact)
}

// compact leaves one file, without what has been deleted, and in the schema that it had.
func compact(c *connection) error {
	// Any error here is met again below, except that a schema is too new, which a backup does not mind.
	if version, _ := readableVersion(c); version == len(schemas) {
		logged := newMemory()
		if err := c.replay(logged); err != nil {
			return err
		}
		if err := c.fold(logged.all()); err != nil {
			return err
		}
	}
	return c.db.Exec("PRAGMA journal_mode = DELETE; VACUUM")
}

// freeze begins a read of the database, and links every blob that the state so read refers to.
//
// A blob is stored before the commit that refers to it, and deleted after the one that lets go of it. So it is enough
// to hold commits up in between. Nearly all blobs are linked before that, to keep the pause short.
func freeze(reader *connection, dir, snapshot string) error {
	from, to := filepath.Join(dir, blobsDir), filepath.Join(snapshot, blobsDir)
	early, err := linkBlobs(from, to, nil)
	if err != nil {
		return err
	}
	var frozen map[string]bool
	err = withConnection(filepath.Join(dir, databaseFile), func(writer *connection) error {
		return writer.transact(func() (err error) {
			if err = reader.db.Exec("BEGIN; SELECT 1 FROM items LIMIT 1"); err == nil {
				frozen, err = linkBlobs(from, to, early)
			}
			return err
		})
	})
	// What has been deleted meanwhile would come back, with nothing left to delete it.
	for name := range early {
		if err == nil && !frozen[name] {
			err = os.Remove(filepath.Join(to, name))
		}
	}
	return err
}

// linkBlobs returns the blobs that are there now, and links those that are not linked yet.
func linkBlobs(from, to string, linked map[string]bool) (map[string]bool, error) {
	entries, err := os.ReadDir(from)
	if err != nil {
		return nil, err
	}
	present := make(map[string]bool, len(entries))
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() {
			continue
		}
		if !linked[name] {
			if err := os.Link(filepath.Join(from, name), filepath.Join(to, name)); errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		present[name] = true
	}
	return present, nil
}

func withConnection(path string, use func(*connection) error) error {
	conn, err := connect(path)
	if err != nil {
		return err
	}
	return errors.Join(use(conn), conn.close())
}
