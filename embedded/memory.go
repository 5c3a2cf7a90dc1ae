package embedded

import "sync"

const (
	memoryBytes = 12 << 20
	entryBytes  = 48 // beside its key
)

// A memory holds counts and totals that were lately read or written, since seeking them took a third
// of a page read. It is never stale: this process alone writes the folder, always through here.
type memory struct {
	mu     sync.RWMutex
	values map[string]int64
	bytes  int
	// era counts the times that the memory was emptied. Within one, a key that is absent has not been
	// written, so what was read from disk for it is still true.
	era int
}

// recall sets the values that it has, and returns the indexes of the others.
func (m *memory) recall(values []int64, keyAt func(i int) key) (missing []int, era int) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for i := range values {
		var ok bool
		if values[i], ok = m.values[string(keyAt(i))]; !ok {
			missing = append(missing, i)
		}
	}
	return missing, m.era
}

// learn keeps the values that were read from disk after recall, unless a write has overtaken them.
func (m *memory) learn(values []int64, keyAt func(i int) key, missing []int, era int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, i := range missing {
		k := keyAt(i)
		if _, ok := m.values[string(k)]; !ok && m.era == era {
			m.set(k, values[i])
		}
	}
}

// update keeps the values of a write that has been committed, and is not yet answered.
func (m *memory) update(values []int64, keyAt func(i int) key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, value := range values {
		m.set(keyAt(i), value)
	}
}

func (m *memory) set(k key, value int64) {
	if m.values == nil {
		m.values = map[string]int64{}
	}
	before := len(m.values)
	m.values[string(k)] = value
	if m.bytes += (len(m.values) - before) * (len(k) + entryBytes); m.bytes > memoryBytes {
		clear(m.values)
		m.bytes = 0
		m.era++
	}
}
