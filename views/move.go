package views

import "context"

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
