package embedded

import (
	"strconv"
	"testing"
)

// A reader misses a key and reads 1 from disk. Before it can keep that, a write makes it 2.
func TestASlowReadCannotMakeTheMemoryStale(t *testing.T) {
	hot := func(int) key { return key("hot") }
	flood := func(i int) key { return key(strconv.Itoa(i)) }
	for name, others := range map[string]int{"while the write is remembered": 0, "after it is forgotten": memoryBytes / entryBytes} {
		var m memory
		values := make([]int64, 1)
		missing, era := m.recall(values, hot)
		m.update([]int64{2}, hot)
		m.update(make([]int64, others), flood)
		m.learn([]int64{1}, hot, missing, era)

		missing, _ = m.recall(values, hot)
		if forgotten := missing != nil; forgotten != (others > 0) || !forgotten && values[0] != 2 {
			t.Errorf("%s: the memory has %v, and lacks %v", name, values, missing)
		}
		if m.bytes > memoryBytes || len(m.values)*entryBytes > m.bytes {
			t.Errorf("%s: %d entries are counted as %d bytes", name, len(m.values), m.bytes)
		}
	}
}
