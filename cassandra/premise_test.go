package cassandra

import (
	"testing"
	"time"

	"github.com/gocql/gocql"

	"viewcount/internal/testkit/cassandratest"
	"viewcount/internal/testkit/storetest"
	"viewcount/views"
)

type traceID gocql.UUID

func (id *traceID) Trace(bytes []byte) { copy(id[:], bytes) }

// Settling rests on this: Cassandra commits counters of different tables as one record if they share a
// partition key. The batch with two keys shows that the trace would tell the difference.
func onePartitionKeyIsOneCommitLogRecord(t *testing.T, cfg Config) {
	s := connected(t, cfg)
	session := cassandratest.Shared(t).Session()
	records := func(receiptKey string) (n int) {
		var id traceID
		b := session.NewBatch(gocql.CounterBatch).Trace(&id)
		for _, c := range s.layout.Plan("service", []views.Delta{{Key: views.Key{Content: "c", Episode: "1"}, By: 1}}).Mutations[0].Cells {
			cql, values := s.increments.statement("service", c)
			b.Query(cql, values...)
		}
		b.Query(s.increments.receipt, receiptKey, 1, gocql.TimeUUID())
		storetest.Equal(t, "the batch", session.ExecuteBatch(b), nil)

		// A trace is written in the background, its duration last.
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
			if rows := exec(t, cfg, `select duration from system_traces.sessions where session_id = ?`, gocql.UUID(id)); len(rows) == 1 && rows[0]["duration"] != 0 {
				break
			}
		}
		time.Sleep(200 * time.Millisecond)
		for _, event := range exec(t, cfg, `select activity from system_traces.events where session_id = ?`, gocql.UUID(id)) {
			if event["activity"] == "Appending to commitlog" {
				n++
			}
		}
		return n
	}
	storetest.Equal(t, "records for one key", records("service"), 1)
	storetest.Equal(t, "records for two keys", records("another"), 2)
}
