package ingest

import (
	"crypto/hmac"
	"crypto/sha256"
	"hash"
	"slices"
	"strconv"
	"sync"

	"viewcount/views"
)

// A hasher is keyed by the store's secret, so that a hash cannot be matched to a guessed viewer.
type hasher struct{ macs sync.Pool }

func newHasher(secret []byte) *hasher {
	return &hasher{sync.Pool{New: func() any { return hmac.New(sha256.New, secret) }}}
}

// sum hashes a list. Its parts hold no NUL, so different lists never read the same.
func (h *hasher) sum(parts ...string) views.Hash {
	mac := h.macs.Get().(hash.Hash)
	defer h.macs.Put(mac)
	mac.Reset()
	buf := make([]byte, 0, 128)
	for _, p := range parts {
		buf = append(append(buf, p...), 0)
	}
	mac.Write(buf)
	return views.Hash(mac.Sum(buf[:0]))
}

// withTags adds a view's tags to a list, as the client gave them and in any order. What a proxy, a claim or
// the declarations make of them may differ in a resend, which is still the same view.
func withTags(tags []views.Tag, parts ...string) []string {
	n := len(parts)
	for _, tag := range tags {
		parts = append(parts, tag.Name+"="+strconv.Quote(tag.Value))
	}
	slices.Sort(parts[n:])
	return parts
}
