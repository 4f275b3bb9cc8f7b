package layout

import (
	"crypto/sha256"
	"fmt"

	"github.com/perchplane/perch/shared/backend"
)

// Seen is the key of the item that remembers which Delivery an event, or the cause of a message, has made.
func Seen(connectorUID, identity string) backend.Key {
	digest := sha256.Sum256([]byte(identity))
	return backend.Key{Partition: fmt.Sprintf("seen#%s#%x", connectorUID, digest), Sort: "delivery"}
}

// Lane is the key of the item that names the last Delivery of a conversation, in one direction.
func Lane(connectorUID, lane string) backend.Key {
	return backend.Key{Partition: fmt.Sprintf("lane#%s#%x", connectorUID, sha256.Sum256([]byte(lane))), Sort: "last"}
}

// Follower is the key of the item that names the Delivery which comes after one in its lane.
func Follower(namespace, delivery string) backend.Key {
	return backend.Key{Partition: "follower#" + namespace + "#" + delivery, Sort: "delivery"}
}

// Gap is the key of the item that names the Delivery which came before one that was deleted unfinished.
func Gap(namespace, delivery string) backend.Key {
	return backend.Key{Partition: Follower(namespace, delivery).Partition, Sort: "gap"}
}
