package layout

import (
	"fmt"
	"strings"
	"time"

	"github.com/perchplane/perch/shared/backend"
)

// Summary is the key of what stands for a session's turns up to a number.
func Summary(sessionUID string, through int64) backend.Key {
	return backend.Key{Partition: Session(sessionUID), Sort: fmt.Sprintf("summary#%010d", through)}
}

// ToolList is the key of the tools that one generation of an McpServer has in a session's sandbox.
func ToolList(sessionUID, serverUID string, generation int64) backend.Key {
	return backend.Key{Partition: Session(sessionUID), Sort: fmt.Sprintf("tools#%s#%d", serverUID, generation)}
}

// Allowance is the key of one shard of one count of a UsagePolicy. Each has a partition to itself.
func Allowance(policyUID, count string, shard int) backend.Key {
	return backend.Key{Partition: fmt.Sprintf("allow#%s#%s#%02d", policyUID, count, shard), Sort: "used"}
}

// LedgerShards is like DueShards, for a namespace's Ledger.
const LedgerShards = 8

// Ledger is one of the partitions of what a namespace's turns have used.
func Ledger(namespace string, shard int) string { return fmt.Sprintf("used#%s#%d", namespace, shard) }

// IsLedgerEntry tells a key that LedgerEntry has made.
func IsLedgerEntry(key backend.Key) bool { return strings.HasPrefix(key.Partition, "used#") }

// LedgerEntry is the key of what one piece of work has used.
func LedgerEntry(namespace string, shard int, at time.Time, work string) backend.Key {
	return backend.Key{Partition: Ledger(namespace, shard), Sort: Instant(at) + "#" + work}
}
