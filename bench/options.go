package main

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

type options struct {
	Suites []string `arg:"" optional:"" default:"peers" enum:"${suites},all" help:"Any of ${enum}."`

	Stores      []string      `default:"embedded,cassandra" enum:"embedded,cassandra" help:"The stores to measure."`
	Without     []string      `enum:"peer,stale,bare" help:"Rivals to leave out: ${enum}."`
	Against     string        `default:"${against}" placeholder:"HASH" help:"The commit that compare holds this tree against."`
	Fields      []string      `placeholder:"TYPE.FIELD" help:"Only these in prices."`
	Workloads   []string      `enum:"${workloads}" help:"Only these of a suite's workloads: ${enum}."`
	Connections []int         `default:"64,1" help:"Every suite but peers takes only the first."`
	Rounds      int           `default:"5"`
	Duration    time.Duration `default:"1s" help:"Of one run. A single connection gets a quarter, and a run that waits on a timer gets several times as long."`
	WarmUp      time.Duration `default:"2s" help:"For each workload and server. Those without a JIT compiler get a quarter."`

	Quick bool          `xor:"quick" help:"Only show that the suites work: small sizes and one short round, whatever the other flags say. The figures mean nothing."`
	Limit time.Duration `default:"15m" help:"A suite that takes longer fails."`

	Profile string `type:"path" placeholder:"DIR" help:"Save viewcount's CPU and allocation profiles here, from a longer run of each workload after its rounds."`
	Chart   string `type:"path" placeholder:"FILE" help:"Draw the result of peers as SVG."`
	Manual  string `xor:"quick" type:"existingfile" placeholder:"FILE" help:"Put the main tables of peers, cheap, journal and prices between their marks in this file, such as docs/performance.md."`

	CounterCache bool `help:"Leave Cassandra's counter cache on. viewcount's guarantees ask for a size of 0."`
	StockIndex   bool `help:"Leave Cassandra its default SSTable format, in place of the trie index that docs/operations.md advises."`
	Workers      int  `default:"2" help:"The processes of Mercurius."`

	Contents            int           `group:"Sizes:" default:"500" help:"Of the usual data set, each of 200 episodes."`
	Episodes            int           `group:"Sizes:" default:"1000000" help:"In feed. In upgrade and growth too, in contents of 2,000 episodes."`
	MostEpisodes        int           `group:"Sizes:" default:"10000000" help:"In largest, in such contents too."`
	RankedContents      int           `group:"Sizes:" default:"10000" help:"In rankings and prices, each of 100 episodes. compare takes a fifth."`
	ImportRows          int           `group:"Sizes:" default:"200000" help:"In bulk. compare takes half."`
	StatementEpisodes   []int         `group:"Sizes:" default:"100000,1000000" help:"In statements, in contents of 200 episodes."`
	Shards              []int         `group:"Sizes:" default:"1,16,64,256" help:"In shards. The others are held against the first."`
	OverloadConnections int           `group:"Sizes:" default:"4000" help:"In overload."`
	OneCore             []string      `group:"Sizes:" default:"embedded" enum:"embedded,cassandra,none" help:"In overload, the stores whose server is held to one core."`
	Subscribers         int           `group:"Sizes:" default:"5000" help:"In live and release-hour."`
	Viewers             int           `group:"Sizes:" default:"2000000" help:"In viewers. Cassandra gets a twentieth."`
	ViewRate            float64       `group:"Sizes:" default:"1000" help:"Views a second in release-hour, journal and upgrade. Their reads are in proportion."`
	Hour                time.Duration `group:"Sizes:" default:"10m" help:"How long release-hour lasts."`
	JournalTime         time.Duration `group:"Sizes:" default:"30m" help:"How long journal lasts. It is added to that suite's --limit."`
}

// Validate is called by kong.
func (o *options) Validate() error {
	if len(o.Connections) == 0 || len(o.Shards) == 0 || len(o.Stores) == 0 || len(o.StatementEpisodes) == 0 {
		return errors.New("--stores, --connections, --shards and --statement-episodes each need a value")
	}
	within := func(flag string, each, value int) error {
		if value < pageSize*each || value > maxIndex*each {
			return fmt.Errorf("%s must be from %d to %d", flag, pageSize*each, maxIndex*each)
		}
		return nil
	}
	if min(o.Rounds, o.Subscribers, o.Workers, o.OverloadConnections, slices.Min(o.Connections), slices.Min(o.Shards), int(o.ViewRate)) < 1 || min(o.Duration, o.Hour, o.JournalTime, o.Limit) <= 0 {
		return errors.New("every count, rate and time must be more than 0")
	}
	return errors.Join(within("--contents", 1, o.Contents), within("--ranked-contents", 1, o.RankedContents),
		within("--episodes", longContent, o.Episodes), within("--most-episodes", longContent, o.MostEpisodes),
		within("--import-rows", episodesEach, o.ImportRows),
		within("--statement-episodes", episodesEach, slices.Min(o.StatementEpisodes)), within("--statement-episodes", episodesEach, slices.Max(o.StatementEpisodes)))
}

// quick returns the options of a run that only shows that the suites work.
func (o options) quick() options {
	o.Connections, o.Rounds, o.Duration, o.WarmUp = []int{8, 1}, 1, 300*time.Millisecond, 200*time.Millisecond
	o.Contents, o.Episodes, o.RankedContents, o.ImportRows = pageSize, pageSize*longContent, 4*pageSize, pageSize*episodesEach
	o.MostEpisodes, o.JournalTime = o.Episodes+longContent, 5*time.Second
	o.StatementEpisodes = []int{pageSize * episodesEach}
	o.Shards, o.OverloadConnections, o.Subscribers, o.Viewers, o.ViewRate, o.Hour = []int{1, 16}, 200, 100, 20_000, 100, 10*time.Second
	return o
}
