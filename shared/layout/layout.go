// Package layout names every item that Perch stores. docs/storage.md explains the access patterns.
//
// A change to a key here, or to the JSON stored under one, is a change of the stored format.
package layout

import (
	"fmt"
	"hash/fnv"
	"strings"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
)

// The partitions of items that can be due begin with one of these, or with BlobPrefix.
const (
	TaskPrefix  = "task#"
	WorkPrefix  = "work#"
	ChorePrefix = "chore#"
)

// Chore is the key of the item that is due when a periodic job is.
func Chore(name string) backend.Key { return backend.Key{Partition: ChorePrefix + name, Sort: "next"} }

// No valid name has a '#' in it, so these keys cannot collide.
func collection(namespace, kind string) string { return namespace + "#" + kind }
func address(ref api.Ref) string               { return collection(ref.Namespace, ref.Kind) + "#" + ref.Name }

const resourcePrefix = "res#"

// Resources is the partition of one kind in one namespace, sorted by name.
func Resources(namespace, kind string) string { return resourcePrefix + collection(namespace, kind) }

// Resource is the key of a resource.
func Resource(ref api.Ref) backend.Key {
	return backend.Key{Partition: Resources(ref.Namespace, ref.Kind), Sort: ref.Name}
}

// Tombstone is the key of the short-lived item that tells watchers of a removal.
func Tombstone(ref api.Ref) backend.Key {
	return backend.Key{Partition: "gone#" + collection(ref.Namespace, ref.Kind), Sort: ref.Name}
}

// Changed is the place, in backend.IndexChanged, of a resource or tombstone written at that time.
func Changed(namespace, kind string, at time.Time) backend.Key {
	return backend.Key{Partition: collection(namespace, kind), Sort: Instant(at)}
}

// Directory is the partition that lists the resources of one kind in all namespaces.
func Directory(kind string) string { return "all#" + kind }

// DirectoryEntry is the key of a resource's entry in its Directory.
func DirectoryEntry(ref api.Ref) backend.Key {
	return backend.Key{Partition: Directory(ref.Kind), Sort: address(ref)}
}

// DirectoryPrefixes begin the sort keys of the entries of a namespace, and of those below it.
func DirectoryPrefixes(namespace string) []string { return []string{namespace + "#", namespace + "."} }

// StampCopies spreads the reads of a Stamp, which a request of any tenant may make.
const StampCopies = 8

// Stamp is the key of a copy of the item that is rewritten with every change to a Directory's resources.
func Stamp(kind string, number int) backend.Key {
	return backend.Key{Partition: fmt.Sprintf("stamp#%s#%d", kind, number), Sort: "stamp"}
}

// Audit is the partition of a namespace's audit trail.
func Audit(namespace string) string { return "audit#" + namespace }

// AuditEntry is the key of the entry for the change that made a resourceVersion.
func AuditEntry(namespace string, at time.Time, resourceVersion string) backend.Key {
	return backend.Key{Partition: Audit(namespace), Sort: Instant(at) + "#" + resourceVersion}
}

// Children is the partition of the edges from one owner.
func Children(ownerUID string) string { return "own#" + ownerUID }

// Child is the key of the edge from an owner to what it owns.
func Child(ownerUID string, child api.Ref) backend.Key {
	return backend.Key{Partition: Children(ownerUID), Sort: address(child)}
}

// Doors is how many a namespace has. It cannot fall, since a writer may have chosen any.
const Doors = 64

// Door is the key of one of the items that close a namespace, which is being deleted, to new Sessions and Runs.
func Door(namespaceUID string, number int) backend.Key {
	return backend.Key{Partition: fmt.Sprintf("door#%s#%02d", namespaceUID, number), Sort: "closed"}
}

// Revisions is the partition of what a Deployment has rendered from.
func Revisions(deploymentUID string) string { return "rev#" + deploymentUID }

// Revision is the key of the Templates and values with one digest.
func Revision(deploymentUID, id string) backend.Key {
	return backend.Key{Partition: Revisions(deploymentUID), Sort: id}
}

// Dependents is the partition of those who want to hear of the next edit of target.
func Dependents(target api.Ref) string { return "dep#" + address(target) }

// Dependent is the key of one entry in Dependents.
func Dependent(target api.Ref, dependentUID string) backend.Key {
	return backend.Key{Partition: Dependents(target), Sort: dependentUID}
}

// Task is the key of something that remains to be done about a resource.
func Task(ref api.Ref, name string) backend.Key {
	return backend.Key{Partition: TaskPrefix + address(ref), Sort: name}
}

// The sort keys in a partition of work begin with these.
const (
	JournalPrefix = "journal#"
	NewsPrefix    = "news#"
)

// Work is the key of the engine's record of a piece of work.
func Work(id string) backend.Key { return backend.Key{Partition: WorkPrefix + id, Sort: "record"} }

// WorkID reverses Work.
func WorkID(key backend.Key) string { return strings.TrimPrefix(key.Partition, WorkPrefix) }

// WorkEntry is the key of a journal entry or a piece of news, as prefix says.
func WorkEntry(id, prefix, name string) backend.Key {
	return backend.Key{Partition: WorkPrefix + id, Sort: prefix + name}
}

// TurnPrefix begins the sort keys of turns.
const TurnPrefix = "turn#"

// Session is the partition of a session's head, turns and idempotency keys.
func Session(uid string) string { return "ses#" + uid }

// SessionUID reverses Session for the key of an item in that partition.
func SessionUID(key backend.Key) string { return strings.TrimPrefix(key.Partition, Session("")) }

// Head is the key of the item that orders a session's turns.
func Head(sessionUID string) backend.Key {
	return backend.Key{Partition: Session(sessionUID), Sort: "head"}
}

// Turn is the key of a turn.
func Turn(sessionUID string, number int64) backend.Key {
	return backend.Key{Partition: Session(sessionUID), Sort: fmt.Sprintf("%s%010d", TurnPrefix, number)}
}

// Idempotency is the key of the item that remembers which turn an Idempotency-Key made.
func Idempotency(sessionUID, keyDigest string) backend.Key {
	return backend.Key{Partition: Session(sessionUID), Sort: "key#" + keyDigest}
}

// Live is the partition of a session's uncommitted text.
func Live(sessionUID string) string { return "live#" + sessionUID }

// LivePrefix begins the sort keys of the text of one epoch of one turn.
func LivePrefix(turn, epoch int64) string { return fmt.Sprintf("%010d#%06d#", turn, epoch) }

// LiveText is the key of the batch of text that ends at a byte offset.
func LiveText(sessionUID string, turn, epoch int64, end int) backend.Key {
	return backend.Key{Partition: Live(sessionUID), Sort: fmt.Sprintf("%s%010d", LivePrefix(turn, epoch), end)}
}

// DueShards is how many partitions backend.IndexDue has, times the Factor of the table's Spread.
const DueShards = 16

const duePrefix = "due#"

// DueShard is the name of one partition of backend.IndexDue.
func DueShard(shard int) string { return fmt.Sprintf("%s%02d", duePrefix, shard) }

// Due is the place, in backend.IndexDue, of an item that needs attention at that time.
func Due(item backend.Key, at time.Time) backend.Key {
	return backend.Key{Partition: DueShard(shardOf(item.Partition, DueShards)), Sort: Instant(at)}
}

// ActiveShards is like DueShards, for a namespace's unfinished work in backend.IndexChanged.
const ActiveShards = 8

// ActiveShard is the name of one of those partitions.
func ActiveShard(namespace, kind string, shard int) string {
	return fmt.Sprintf("active#%s#%d", collection(namespace, kind), shard)
}

// Active is the place, in backend.IndexChanged, of the head of a busy Session or of the log of an unfinished Run.
// It stays the same while that is rewritten, so the index is written only when the work begins and ends.
func Active(ref api.Ref) backend.Key {
	return backend.Key{Partition: ActiveShard(ref.Namespace, ref.Kind, shardOf(ref.Name, ActiveShards)), Sort: ref.Name}
}

func shardOf(text string, shards int) int {
	hash := fnv.New32a()
	hash.Write([]byte(text))
	return int(hash.Sum32() % uint32(shards))
}

const instantFormat = "2006-01-02T15:04:05.000000000Z"

// Instant writes a time so that text order is time order.
func Instant(at time.Time) string { return at.UTC().Format(instantFormat) }

// ParseInstant reverses Instant.
func ParseInstant(text string) (time.Time, error) { return time.Parse(instantFormat, text) }
