package admin

import (
	"strings"
	"testing"

	"viewcount/cassandra/session"
)

func TestReplicationIsJudged(t *testing.T) {
	type factors = map[string]string
	nodes := map[string]int{"a": 3, "b": 3, "c": 3}
	for _, test := range []struct {
		level       string
		replication factors
		want        []string
	}{
		{"QUORUM", factors{"a": "3"}, []string{"ok QUORUM needs 2 of 3"}},
		{"QUORUM", factors{"replication_factor": "5"}, []string{"ok QUORUM needs 3 of 5"}},
		{"TWO", factors{"a": "3", "b": "0"}, []string{"ok TWO needs 2 of 3"}},
		{"QUORUM", factors{"a": "2"}, []string{"note QUORUM needs 2 of 2"}},
		{"ALL", factors{"a": "3"}, []string{"note ALL needs 3 of 3"}},
		{"ONE", factors{"a": "1"}, []string{"note ONE needs 1 of 1"}},
		{"ONE", factors{"a": "2"}, []string{"FAIL ONE reads 1 of 2"}},
		{"LOCAL_ONE", factors{"a": "3"}, []string{"FAIL LOCAL_ONE reads 1 of 3"}},
		{"THREE", factors{"a": "2"}, []string{"FAIL THREE cannot be met"}},
		{"LOCAL_QUORUM", factors{"b": "3"}, []string{"FAIL LOCAL_QUORUM cannot be met"}},
		{"LOCAL_QUORUM", factors{"replication_factor": "3"}, []string{"FAIL SimpleStrategy"}},
		{"QUORUM", factors{"a": "4"}, []string{"FAIL a: 4 needs more nodes than the 3"}},
		{"QUORUM", factors{"a": "3", "gone": "1"}, []string{"FAIL gone: 1 needs more nodes than the 0"}},
		{"QUORUM", factors{"a": "3/1"}, []string{"FAIL a: 3/1 is transient"}},
		{"LOCAL_QUORUM", factors{"a": "3", "b": "3"}, []string{"ok LOCAL_QUORUM needs 2 of 3", "note keys need 4 of all 6"}},
		{"LOCAL_QUORUM", factors{"a": "3", "b": "3", "c": "3"}, []string{"ok LOCAL_QUORUM needs 2 of 3"}},
	} {
		var r report
		checkReplication(&session.Config{Consistency: test.level, LocalDC: "a"}, &r, test.replication, nodes)
		right := len(r.findings) == len(test.want)
		for i, f := range r.findings {
			right = right && strings.HasPrefix(string(f.Verdict)+" "+f.Text, test.want[i])
		}
		if !right {
			t.Errorf("%s on %v: got %v, want %q", test.level, test.replication, r.findings, test.want)
		}
	}
}

// Neither product is run here: these rows hold only the columns that tell them apart.
func TestOtherProductsAreNamed(t *testing.T) {
	const murmur = "org.apache.cassandra.dht.Murmur3Partitioner"
	for _, test := range []struct {
		want  string
		local map[string]any
	}{
		{"", map[string]any{"cluster_name": "scylla", "partitioner": murmur}},
		{"ScyllaDB", map[string]any{"partitioner": murmur, "supported_features": "COUNTERS"}},
		{"Amazon Keyspaces", map[string]any{"cluster_name": "Amazon Keyspaces", "partitioner": murmur}},
		{"Amazon Keyspaces", map[string]any{"partitioner": "com.amazonaws.cassandra.DefaultPartitioner"}},
	} {
		if got := otherProduct(test.local); got != test.want {
			t.Errorf("%v is taken for %q, want %q", test.local, got, test.want)
		}
	}
}
