package stats

import (
	"cmp"
	"slices"
)

// XminHolderKind is a kind of thing that can hold back xmin, which keeps dead rows from being vacuumed.
type XminHolderKind string

// The kinds of holder.
const (
	HolderBackend  XminHolderKind = "backend"
	HolderSlot     XminHolderKind = "slot"
	HolderStandby  XminHolderKind = "standby"
	HolderPrepared XminHolderKind = "prepared_transaction"
)

// XminHolderKinds lists every kind.
var XminHolderKinds = []XminHolderKind{HolderBackend, HolderSlot, HolderStandby, HolderPrepared}

// XminHolder is something that holds a snapshot or a transaction ID.
type XminHolder struct {
	Kind XminHolderKind
	// Name is a process ID, a slot's name or a prepared transaction's identifier.
	Name string
	// Application is a backend's application_name.
	Application string
	// Database is zero for holders that affect every database.
	Database, Role OID
	// Transactions is the snapshot's age in transaction IDs.
	Transactions int64
	// Seconds is the age of the transaction. Slots and standbys have none.
	Seconds float64
}

// OldestHolder returns the holder of the oldest snapshot, or nil if there is none.
func OldestHolder(holders []XminHolder) *XminHolder {
	if len(holders) == 0 {
		return nil
	}
	return new(slices.MaxFunc(holders, func(a, b XminHolder) int {
		return cmp.Or(cmp.Compare(a.Transactions, b.Transactions), cmp.Compare(a.Seconds, b.Seconds))
	}))
}
