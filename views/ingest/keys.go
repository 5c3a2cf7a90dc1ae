package ingest

import (
	"encoding/binary"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"viewcount/views"
	"viewcount/views/access"
)

// What goes into the hashes and the groups below is a stored format.

// groupBits makes a group of the timed keys of about four seconds.
const groupBits = 12

// timeOfKey returns the Unix milliseconds in a UUID of version 7 or a ULID. They need not be true.
func timeOfKey(key string) (ms uint64, ok bool) {
	if len(key) != 26 {
		id, err := uuid.Parse(key)
		return binary.BigEndian.Uint64(id[:]) >> 16, err == nil && id.Version() == 7
	}
	for i, r := range strings.ToUpper(key) {
		digit := strings.IndexRune("0123456789ABCDEFGHJKMNPQRSTVWXYZ", r)
		if digit < 0 || i == 0 && digit > 7 {
			return 0, false
		}
		if i < 10 {
			ms = ms<<5 | uint64(digit)
		}
	}
	return ms, true
}

// newKey hashes a key as the sender's, and binds it to some arguments.
func (in *Ingester) newKey(sender access.Caller, service, key string, args ...string) *views.Idempotency {
	k := &views.Idempotency{Key: in.hasher.sum("key", sender.KeySpace(), service, key), Payload: in.hasher.sum(append([]string{"payload", key}, args...)...)}
	if twin := sender.TwinKeySpace(); twin != "" {
		k.Twin = in.hasher.sum("key", twin, service, key)
	}
	if ms, timed := timeOfKey(key); timed {
		k.Group = 1 + ms>>groupBits
	}
	return k
}

// keyList binds a key to a whole list, and puts the keys that are made from it in one group.
func (in *Ingester) keyList(key string, list []views.View, admitted []*request) error {
	whole := []string{"list"}
	for _, v := range list {
		at := ""
		if v.At != nil {
			at = v.At.UTC().Format(time.RFC3339Nano)
		}
		whole = append(whole, withTags(v.Tags, v.Service, v.Content, v.Episode, strconv.FormatInt(v.By, 10), textOf(v.ViewerID), textOf(v.IdempotencyKey), at)...)
	}
	claims := map[string]*request{} // by service
	for _, r := range admitted {
		if claims[r.service] == nil {
			claims[r.service] = &request{service: r.service, write: views.Write{Now: r.write.Now, Idempotency: in.newKey(r.sender, r.service, key, whole...)}}
		}
		if k := r.write.Idempotency; k.Group == 0 && r.byPlace {
			shared := claims[r.service].write.Idempotency.Shared()
			k.Group = binary.BigEndian.Uint64(shared[:]) | 1<<63
		}
	}
	for _, claim := range claims {
		if in.submit(claim); views.CodeOf(claim.Err) == views.OutcomeUnknown {
			return views.NotWritten(claim.Err)
		} else if claim.Err != nil {
			return claim.Err
		}
	}
	return nil
}

// keyOfPlace holds a NUL, so no client's key is the same.
func keyOfPlace(listKey string, place int) *string {
	return new(listKey + "\x00" + strconv.Itoa(place))
}

func textOf(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
