package main

import "context"

type suite struct {
	name string
	run  func(*lab, context.Context) error
	// method is printed above the suite's results.
	method string
}

// suites are in the order of "all". growth can use the store that upgrade leaves, Cassandra may take a
// while to get over overload and largest, and shards replaces the one node by three.
func suites() []suite {
	return []suite{
		{"peers", (*lab).peers, `Mercurius runs graphql-jit on two workers, over Redis with appendfsync always. Each workload gets its
fastest form, one Redis command in the root resolver: a view is a plain HINCRBY, and does not even move the totals that it serves.
The textbook server is gqlgen with one UPDATE for each view and a dataloader at its defaults, on the same counter table. It reads and
then writes a row for a viewer, and claims a key by a lightweight transaction. bare is net/http with a fixed reply, as the ceiling.`},
		{"cheap", (*lab).cheap, `On Cassandra, every view has a new key and a new viewer, and titles and episodes follow Zipf's law. Keys are UUIDs of version 7,
but those of untimed are of version 4. deferred-shards has 64 shards, and -two shares the connections between two servers. relay is an admin's
lists of 1,000, four at once, whose views have a key and a time, and in relay-viewers a viewer too. Every table is flushed before each round,
and a run lasts until its last view is counted. Rates and CPU are for each view, and latencies for each request.`},
		{"journal", (*lab).journal, `Deferred views with a timed key and a viewer fall due at a steady rate. Each tenth of the run lasts until its views are
counted, and its CPU for each view includes flushes and compactions. Tombstones are from Cassandra's own histogram of each table's recent reads.`},
		{"compare", (*lab).compare, `This tree and an earlier commit take turns on every workload. Each creates its own store, and imports the same rows.
CPU is the server's and its database's for one request, and varies less than the rate. To settle a doubt, name the workload with
--workloads, and raise --rounds.`},
		{"prices", (*lab).prices, `For each field of the schema, a request repeats it under aliases, with other arguments each time, until one more
would pass a limit. That is tried on several shapes of data, and the costliest is shown. CPU is the server's and its database's. The first
request may fill what servers keep for all, such as a service's sums. The next has new arguments, and shows what a client can ask for
again and again. A subscription is measured up to its first event.`},
		{"wrk", (*lab).wrk, `The benchmark's own load checks every reply, on the same cores. wrk does not, and so shows whether that decides the comparison.`},
		{"history", (*lab).history, `The charted title, and its charted episode, have views in every quarter hour of 30 days. A chart is those days
by UTC day. month-120 and month-1000 ask for the month's views of each episode of a title that long, in reading order, on four connections.`},
		{"rankings", (*lab).rankings, `Each request is for the top 50 of LAST_7_DAYS. The list of among is sent and parsed with each.`},
		{"catalogue", (*lab).catalogue, `top-group is the top 50 of LAST_7_DAYS within the group. A search gives the ids and names of its first 50, and
asks in turn for 100 texts: a name's first word, a whole name, or common words in an order that next to no name has.`},
		{"tags", (*lab).tags, `The three tags have 2, 10 and 3 values, of which some are far commoner than others. The title that is broken down has
nearly all 60 combinations on each of 30 days. A batch is 200 deferred views, whose titles and episodes follow Zipf's law.`},
		{"sketches", (*lab).sketches, `The first table runs viewers with and without --unique-viewers. The last gives episodes a known number of viewers,
restarts the server, and reads the estimates. Its bytes include the content's sketch, and on the embedded store the counts and history too.`},
		{"tracing", (*lab).tracing, `No build lacks tracing, so its cost when off is the share of a CPU profile that is in or beneath its functions.
When on, every request is traced, and a collector on loopback discards the spans.`},
		{"bulk", (*lab).bulk, `The rows are undated. Each command gets a new server.`},
		{"statements", (*lab).statements, `Each episode has views on 3 days of each of two months. The first closing reads one month. The second reads both, and
finds late views in one episode of 100. Each gets a new server, and is checked against the ledger. Eight connections count views throughout.`},
		{"feed", (*lab).feed, `Titles have 200 episodes. Each episode has an undated row, and one quarter hour on each of ten days. A change is a view today.
Scattered changes touch most titles. Every run must write just the rows that changed.`},
		{"upgrade", (*lab).upgrade, `A Cassandra store of format 1 is served under steady traffic while viewcount upgrade runs.`},
		{"growth", (*lab).growth, growthMethod},
		{"limits", (*lab).limits, `These requests cost an unguarded gqlgen server seconds or gigabytes.`},
		{"live", (*lab).live, `The subscribers are WebSockets that all follow one episode.`},
		{"viewers", (*lab).viewers, `Ever more viewers come inside one viewer window. The first must still be a repeat at the end.`},
		{"collector", (*lab).collector, `Unless GOGC is set, the server paces Go's collector itself. This holds that against two fixed settings.`},
		{"release-hour", (*lab).releaseHour, `One server on Cassandra does the whole job at once, with --unique-viewers on. Every view has a viewer, and half
of the views and of the subscribers are on one episode. Pages, totals and rankings come at a steady rate, and imports run without a break.
Latency counts from the moment that a request fell due. At the end the service's history and each subscriber's last count are checked too.`},
		{"overload", (*lab).overload, `Requests fall due by the clock, whether or not earlier ones were answered. One that finds no idle connection is not
sent, and the load shares the machine, so "sent" can be well under ten times capacity. A server marked "one core" is held to one, and the
load to the other. Clients that "wait" leave a refused connection unused for 1 to 2 s, and "hasty" ones use it again at once. The server
has recovered when the usual connections are all served within three times their usual p99.`},
		{"largest", (*lab).largest, growthMethod},
		{"shards", (*lab).shards, `Three nodes hold one service at replication factor 1, and each reports the reads and writes that it did itself.
They share the cores and run without Java's optimizing compiler, so the rates show what scattering a batch or a page costs, and not what
more machines gain. With one shard, the all-time counts are one partition and the day's history another, so writes can fall on two nodes.`},
	}
}

const growthMethod = `Each content has 2,000 episodes, ten times the usual number, and the service has one shard. Bytes are for short ids:
the whole embedded store, and on Cassandra one replica of the counter table.`

// chosenSuites keeps the order in which they were named.
func chosenSuites(names []string) (chosen []suite) {
	for _, name := range names {
		for _, s := range suites() {
			if name == s.name || name == "all" {
				chosen = append(chosen, s)
			}
		}
	}
	return chosen
}
