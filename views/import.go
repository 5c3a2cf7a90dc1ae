package views

import (
	"cmp"
	"context"
	"strconv"
	"time"
)

// maxChunkRows bounds one write of an import.
const maxChunkRows = 2000

// A Row is some views of an episode, on their way into or out of a store.
type Row struct {
	Key
	Views int64
	// At is when they happened, in Unix seconds, or 0 if they are undated.
	At int64 `json:",omitempty"`
}

// A Chunk is a part of a file. Its rows count together, and once for ever.
type Chunk struct {
	File    string // names the file by its rows
	Index   int
	Service string
	Rows    []Row
}

// Terms are what an importer needs to check a file before it sends any.
type Terms struct {
	Services []string  // the accepted ids; none accepts all
	Earliest time.Time // rows before it join the totals alone
	Latest   time.Time // rows after it are refused
}

// ImportTerms returns the terms on which [Counter.Import] takes rows now.
func (c *Counter) ImportTerms(ctx context.Context) (Terms, error) {
	first, err := c.retained(ctx)
	return Terms{c.opts.Services, first.Hour().Slot(0).Time(), c.now().Add(clockSkew).UTC()}, err
}

// Import counts a chunk unless it was counted before. It is safe to repeat after any error, and
// must be repeated after Pending to learn that the chunk has landed.
func (c *Counter) Import(ctx context.Context, chunk Chunk) (Outcome, error) {
	return c.importChunk(ctx, chunk, false)
}

// Imported asks after a chunk and writes nothing. The outcome is "" if the chunk is new.
func (c *Counter) Imported(ctx context.Context, chunk Chunk) (Outcome, error) {
	return c.importChunk(ctx, chunk, true)
}

// importChunk hashes the rows as they came, so a chunk is still known once its dates have expired.
// What goes into the hashes is a stored format.
func (c *Counter) importChunk(ctx context.Context, chunk Chunk, probe bool) (Outcome, error) {
	if err := cmp.Or(c.CheckService(chunk.Service), CheckID("file", chunk.File)); err != nil {
		return "", err
	}
	if n := len(chunk.Rows); n == 0 || n > maxChunkRows {
		return "", Errorf(BadInput, "the chunk has %d rows, and must have 1 to %d", n, maxChunkRows)
	}
	terms, err := c.ImportTerms(ctx)
	if err != nil {
		return "", err
	}
	w := Write{Deltas: make([]Delta, len(chunk.Rows)), Now: c.now()}
	payload := append(make([]string, 0, 1+4*len(chunk.Rows)), "import rows")
	for i, r := range chunk.Rows {
		if err := cmp.Or(r.Check(), terms.CheckDate(r.At)); err != nil {
			return "", err
		}
		w.Deltas[i] = Delta{r.Key, r.Views, Undated}
		if r.At >= terms.Earliest.Unix() {
			w.Deltas[i].Slot = SlotOf(time.Unix(r.At, 0))
		}
		payload = append(payload, r.Content, r.Episode, strconv.FormatInt(r.Views, 10), strconv.FormatInt(r.At, 10))
	}
	w.Once = &Once{
		Key:     c.hash("import", chunk.Service, chunk.File, strconv.Itoa(chunk.Index)),
		Payload: c.hash(payload...),
		Forever: true,
		Probe:   probe,
	}
	result := c.submit(chunk.Service, &w)
	return result.Outcome, result.Err
}

// CheckDate refuses a [Row.At] in the future.
func (t Terms) CheckDate(at int64) error {
	if at > t.Latest.Unix() {
		return Errorf(BadInput, "at is %s, which is in the future; the server's time is %s",
			time.Unix(at, 0).UTC().Format(time.RFC3339), t.Latest.Add(-clockSkew).Format(time.RFC3339))
	}
	return nil
}

// A Tally asks what is stored: the count of each episode, or the total of each content.
type Tally struct {
	Service string
	Keys    []Key
	// Contents asks for totals, and leaves the keys' episode ids out.
	Contents bool
}

// Stored answers a tally, in order.
func (c *Counter) Stored(ctx context.Context, t Tally) ([]int64, error) {
	if err := c.CheckService(t.Service); err != nil {
		return nil, err
	}
	if !t.Contents {
		for _, k := range t.Keys {
			if err := k.Check(); err != nil {
				return nil, err
			}
		}
		return c.readCounts(ctx, t.Service, t.Keys)
	}
	contents := make([]string, len(t.Keys))
	for i, k := range t.Keys {
		if err := CheckID("contentId", k.Content); err != nil {
			return nil, err
		}
		contents[i] = k.Content
	}
	return c.readTotals(ctx, t.Service, contents)
}
