package transfer

import (
	"net/url"
	"strconv"
	"time"

	"viewcount/views"
	"viewcount/views/carry"
)

// The steps of an import. Each is a POST of JSON to /import?step=NAME, and is safe to repeat.
// A step whose meaning changes gets a new name, so that a server of another version refuses it.
const (
	StepTerms  = "terms" // answers [views.Terms]
	StepStage  = "file"  // takes a file's digest, and answers its [views.Stage]
	StepStored = "tally" // takes a [views.Tally], and answers a list of counts
	StepFits   = "fits"  // takes a [views.Growth], and refuses one that leaves too little headroom

	StepPlan   = "plan"  // takes a [views.Change], and answers its [views.Plan]
	StepBegin  = "start" // likewise, before its chunks are written
	StepFinish = "end"   // after them

	StepProbe  = "probe"  // takes a [views.Chunk], and answers its outcome, or "" if it has not counted
	StepCancel = "cancel" // likewise, and one that has not counted never will
	StepWrite  = "count"  // takes a [views.Chunk], and answers its outcome
)

// The steps of the feed. Each is a POST of JSON to /export?step=NAME, and changes nothing. Package feed has their types.
const (
	StepSite    = "site"
	StepOutline = "outline"
	StepPage    = "page"
	StepCells   = "cells"
)

// An Origin is the answer of POST /move.
type Origin struct {
	Secret []byte
	Move   string // the id of the one that filled the store
}

// Sent is one gob from GET /move. The last has Done or Error, as a [Line] does.
type Sent struct {
	Parcel carry.Parcel
	Done   bool
	Error  string
}

// ParcelsType is the content type of those gobs.
const ParcelsType = "application/x-viewcount-parcels"

// A Line is one line of JSON from GET /export. The last has Done or Error: an end that is part of the
// body cannot be faked by a proxy that closes a broken stream cleanly.
type Line struct {
	views.Frame
	Done  bool   `json:",omitempty"`
	Error string `json:",omitempty"`
}

// HistorySince is the header of an export that says, in RFC 3339, from when the server keeps history.
// A server that does not send it knows neither spans nor contents.
const HistorySince = "Viewcount-History-Since"

func exportQuery(e views.Export) url.Values {
	query := url.Values{"service": {e.Service}, "history": {strconv.FormatBool(e.History)}}
	if e.ByContent {
		query.Set("by", "content")
	}
	if e.Spanned() {
		query.Set("from", e.From.UTC().Format(time.RFC3339))
		query.Set("to", e.To.UTC().Format(time.RFC3339))
	}
	return query
}

// ParseExport reads the query of GET /export.
func ParseExport(query url.Values) (views.Export, error) {
	e := views.Export{Service: query.Get("service"), History: query.Get("history") == "true", ByContent: query.Get("by") == "content"}
	for name, t := range map[string]*time.Time{"from": &e.From, "to": &e.To} {
		if query.Has(name) && t.UnmarshalText([]byte(query.Get(name))) != nil {
			return e, views.Errorf(views.BadInput, "%s is not an RFC 3339 time", name)
		}
	}
	return e, nil
}
