package views

import (
	"context"
	"time"
)

// A Movable store can hand over, and take in, what no [Store] lists.
type Movable interface {
	Store
	// ListCollections leaves out those that are about the store itself, such as its servers.
	ListCollections(ctx context.Context) ([]Collection, error)
	// EachKey visits the idempotency keys whose writes had counted when it began, and perhaps later ones.
	EachKey(ctx context.Context, visit func(KeptKey) error) error
	// AddKeys stores the keys that it lacks, as having counted, and returns how many those were.
	AddKeys(ctx context.Context, keys []KeptKey) (int, error)
	// SetSecret replaces the secret of a store that has no counts, and that no server has open.
	SetSecret(ctx context.Context, secret []byte) error
}

// A KeptKey is an idempotency key whose answer stands.
type KeptKey struct {
	Key, Payload Hash
	// Repeat says that its view was a repeat.
	Repeat bool `json:",omitempty"`
	// Expires is zero for a permanent key.
	Expires time.Time `json:",omitzero"`
}

// MoveNote is a store's own record of the move that filled it.
func MoveNote() (c Collection, key string) { return Collection{Name: "move"}, "id" }

// MoveOf returns the id of the move that filled a store, or "" if none did.
func MoveOf(ctx context.Context, store Collections) (string, error) {
	c, key := MoveNote()
	values, err := store.GetEntries(ctx, c, []string{key})
	if err != nil {
		return "", err
	}
	return string(values[0]), nil
}
