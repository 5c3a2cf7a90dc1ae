package fair

// A Tally counts the places that each client holds, and forgets a client that holds none. Its user locks it.
type Tally map[Client]int

// Add gives a client n places, or takes them back if n is negative.
func (t *Tally) Add(client Client, n int) {
	if *t == nil {
		*t = Tally{}
	}
	if (*t)[client] += n; (*t)[client] == 0 {
		delete(*t, client)
	}
}

// Room is a number of places. Anyone may take the first Open, so a gateway that is a server's only client has
// them all. A Reserve after those is kept for clients that hold fewer than Small.
type Room struct{ Open, Reserve, Small int }

// Full reports whether room, with this many places taken, has none for client.
func (t *Tally) Full(room Room, taken int, client Client) bool {
	return taken >= room.Open+room.Reserve || taken >= room.Open && (*t)[client] >= room.Small
}
