package session

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gocql/gocql"
	"github.com/prometheus/client_golang/prometheus"

	"viewcount/cassandra/layout"
)

// A Config says where the store is and how to reach it.
type Config struct {
	Hosts []string
	// Keyspace and Table are read as CQL reads them: in lower case unless they are in double quotes.
	Keyspace, Table    string
	Username, Password string
	TLS                *tls.Config // every node is verified
	LocalDC            string
	Consistency        string        // defaults to QUORUM
	Timeout            time.Duration // of one statement; defaults to 6 s
	ResendAfter        time.Duration // the wait before an unconfirmed write is sent again; defaults to 25 s
	DeferWindow        time.Duration // how long deferred views gather; defaults to 1 s
	// Shards is how many partitions a migration spreads each service of a new store over. Unless it is 0,
	// an existing store must have that many.
	Shards int

	Log     *slog.Logger          // defaults to none
	Metrics prometheus.Registerer // defaults to none
	Now     func() time.Time      // defaults to time.Now
	Traced  bool                  // adds statements to traces, at a cost to every statement

	normal bool // names have lost their quotes, and must not be read again
}

// levels leaves out ANY, which reports a counter's timeout as success, the serial levels, which
// cannot write, and EACH_QUORUM, which the read side of some versions refuses.
var levels = []string{"ONE", "TWO", "THREE", "QUORUM", "ALL", "LOCAL_ONE", "LOCAL_QUORUM"}

var identifier = regexp.MustCompile(`^(\w+|"\w+")$`)

// Normalize fills in the defaults, and refuses a wrong setting by its flag's name.
func (c *Config) Normalize() error {
	if c.normal {
		return nil
	}
	c.Consistency = strings.ToUpper(cmp.Or(c.Consistency, "QUORUM"))
	c.Timeout = cmp.Or(c.Timeout, 6*time.Second)
	c.ResendAfter = cmp.Or(c.ResendAfter, 25*time.Second)
	c.DeferWindow = cmp.Or(c.DeferWindow, time.Second)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	if c.Now == nil {
		c.Now = time.Now
	}
	if !slices.Contains(levels, c.Consistency) {
		return fmt.Errorf("--cassandra-consistency: counters cannot be kept at %q; use one of %s", c.Consistency, strings.Join(levels, ", "))
	}
	if c.isLocal() && c.LocalDC == "" {
		return fmt.Errorf("--cassandra-consistency %s needs --cassandra-local-dc to say which data centre is local", c.Consistency)
	}
	if c.Shards < 0 || c.Shards > layout.MaxShards {
		return fmt.Errorf("--cassandra-shards is %d; give from 1 to %d", c.Shards, layout.MaxShards)
	}
	for flag, name := range map[string]*string{"--cassandra-keyspace": &c.Keyspace, "--cassandra-table": &c.Table} {
		if !identifier.MatchString(*name) {
			return fmt.Errorf("%s: %q is not a CQL name; use letters, digits and underscores", flag, *name)
		}
		if unquoted, ok := strings.CutPrefix(*name, `"`); ok {
			*name = strings.TrimSuffix(unquoted, `"`)
		} else {
			*name = strings.ToLower(*name)
		}
	}
	c.normal = true
	return nil
}

// WithTable returns the settings, not yet normalized, of another store in the same keyspace.
func (c Config) WithTable(table string) Config {
	if c.normal {
		c.Keyspace = `"` + c.Keyspace + `"`
	}
	c.Table, c.Shards, c.normal = table, 0, false
	return c
}

func (c *Config) isLocal() bool { return strings.HasPrefix(c.Consistency, "LOCAL_") }

// quorum is the level of the store's own records, which must be exact whatever level the counts use.
func (c *Config) quorum() gocql.Consistency {
	if c.isLocal() {
		return gocql.LocalQuorum
	}
	return gocql.Quorum
}

// Name returns the full CQL name of one of the store's tables.
func (c *Config) Name(t layout.Table) string {
	return `"` + c.Keyspace + `"."` + t.Name(c.Table) + `"`
}
