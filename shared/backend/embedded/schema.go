package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// schemas are the steps from an empty database to the present schema, whose version is their count.
var schemas = []string{itemsSchema, redoSchema}

// The table keeps its rowid because items are too large for the inner pages of
// a clustered key. Text compares by bytes, as it does in DynamoDB.
const itemsSchema = `
CREATE TABLE items (
	pk         TEXT NOT NULL,
	sk         TEXT NOT NULL,
	version    TEXT NOT NULL,
	guard      TEXT NOT NULL,
	due_pk     TEXT,
	due_sk     TEXT,
	changed_pk TEXT,
	changed_sk TEXT,
	expires_at INTEGER,
	data       BLOB,
	PRIMARY KEY (pk, sk)
) STRICT;
CREATE INDEX due ON items (due_pk, due_sk, pk, sk) WHERE due_pk IS NOT NULL;
CREATE INDEX changed ON items (changed_pk, changed_sk, pk, sk) WHERE changed_pk IS NOT NULL;
CREATE INDEX expiry ON items (expires_at) WHERE expires_at IS NOT NULL;
`

const redoSchema = `CREATE TABLE redo (number INTEGER PRIMARY KEY, items BLOB NOT NULL) STRICT;`

// With synchronous = FULL the log is synced before a commit returns or a reader can see it.
const writerSettings = `
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA cache_size = -8192;
PRAGMA wal_autocheckpoint = 4096;
PRAGMA journal_size_limit = 67108864;
`

// openDatabase returns the one connection that writes, with the schema in place.
func openDatabase(path string) (*connection, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, privateFileMode)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	conn, err := connect(path)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(migrate(conn), restrictSideFiles(path)); err != nil {
		return nil, errors.Join(err, conn.close())
	}
	return conn, nil
}

func readableVersion(conn *connection) (version int, err error) {
	err = conn.query("PRAGMA user_version", nil, func(r row) bool {
		version = r.ColumnInt(0)
		return false
	})
	if err == nil && (version < 0 || version > len(schemas)) {
		err = fmt.Errorf("it has format %d, and this Perch reads formats up to %d: upgrade Perch", version, len(schemas))
	}
	return version, err
}

func migrate(conn *connection) error {
	version, err := readableVersion(conn)
	if err != nil {
		return err
	}
	if err := conn.db.Exec(writerSettings); err != nil || version == len(schemas) {
		return err
	}
	return conn.transact(func() error {
		return conn.db.Exec(fmt.Sprintf("%s PRAGMA user_version = %d;", strings.Join(schemas[version:], ""), len(schemas)))
	})
}

// restrictSideFiles is needed because the driver creates these files with the process's default mode.
func restrictSideFiles(path string) error {
	for _, suffix := range []string{"-wal", "-shm"} {
		if err := os.Chmod(path+suffix, privateFileMode); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
