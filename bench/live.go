package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
)

const livePace = 20 // views a second

// live compares what one subscriber and thousands cost while their episode keeps changing.
func (l *lab) live(ctx context.Context) error {
	window := l.Duration * 5 / 2
	fmt.Printf("\nEach subscriber has a websocket of its own. The episode gets up to %d views a second for %s, and then every subscriber must see its final count.\n", livePace, window)
	heading("store", "subscribers", "store reads/s", "against one", "target", "updates/s each", "last to see the final count, ms", "server MB", "target")
	for _, kind := range l.kinds() {
		var alone float64
		for _, n := range []int{1, l.Subscribers} {
			srv, err := l.serveShared(ctx, kind)
			if err != nil {
				return err
			}
			f, err := watch(ctx, srv, n, window)
			if err != nil {
				return fmt.Errorf("%d subscribers on %s: %w", n, kind, err)
			}
			srv.app.Kill()
			if n == 1 {
				alone = f.reads
				line(kind, 1, fmt.Sprintf("%.1f", f.reads), "", "", fmt.Sprintf("%.1f", f.updates), millis(f.lag), whole(f.peak), "")
				continue
			}
			line(kind, whole(n), fmt.Sprintf("%.1f", f.reads), times(f.reads/alone), atMost(f.reads/alone, 1.2, "×"),
				fmt.Sprintf("%.1f", f.updates), millis(f.lag), whole(f.peak), atMost(f.peak, 300, " MB"))
		}
	}
	return nil
}

type liveFigures struct{ reads, updates, lag, peak float64 }

func watch(ctx context.Context, srv *server, subscribers int, window time.Duration) (f liveFigures, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	log.Printf("subscribing %d to %s", subscribers, srv.name)
	seen := make([]atomic.Int64, subscribers)
	var updates atomic.Int64
	for i := range seen {
		socket, err := subscribe(ctx, srv.addr)
		if err != nil {
			return f, err
		}
		go func() { cancel(follow(ctx, socket, &seen[i], &updates)) }()
	}
	// It waits until all have a count that includes every view acknowledged.
	caughtUp := func() error {
		tally := &srv.site.episodes[0]
		for i, waiting := 0, during(patience); i < len(seen); {
			switch n := seen[i].Load(); {
			case ctx.Err() != nil:
				return context.Cause(ctx)
			case n > tally.high.Load() || !waiting():
				return fmt.Errorf("a subscriber sees %d views, not %d", n, tally.low.Load())
			case n >= tally.low.Load():
				i++
			default:
				time.Sleep(time.Millisecond)
			}
		}
		return nil
	}
	if err := caughtUp(); err != nil {
		return f, err
	}

	readsBefore, err1 := storeReads(ctx, srv)
	updatesBefore, start, more := updates.Load(), time.Now(), during(window)
	pace := time.Tick(time.Second / livePace)
	_, err2 := drive(ctx, srv, hot(), 1, func() bool { <-pace; return more() })
	end := time.Now()
	readsAfter, err3 := storeReads(ctx, srv)
	f.reads = (readsAfter - readsBefore) / time.Since(start).Seconds()
	f.updates = float64(updates.Load()-updatesBefore) / time.Since(start).Seconds() / float64(subscribers)
	err4 := caughtUp()
	// The last view was one tick before the end.
	f.lag = time.Since(end).Seconds() + 1.0/livePace
	used, err5 := usageOf(srv.pid)
	f.peak = used.peak
	return f, errors.Join(err1, err2, err3, err4, err5)
}

func storeReads(ctx context.Context, srv *server) (reads float64, err error) {
	metrics, err := srv.app.Metrics(ctx)
	for name, n := range metrics {
		if strings.HasPrefix(name, "viewcount_store_seconds_count") && !strings.Contains(name, `"write"`) {
			reads += n
		}
	}
	return reads, err
}

func subscribe(ctx context.Context, addr string) (*websocket.Conn, error) {
	//nolint:bodyclose // The library closes it.
	socket, _, err := websocket.Dial(ctx, "ws://"+addr+"/graphql", &websocket.DialOptions{Subprotocols: []string{"graphql-transport-ws"}})
	if err != nil {
		return nil, err
	}
	send := func(message string) error { return socket.Write(ctx, websocket.MessageText, []byte(message)) }
	if err := send(`{"type":"connection_init"}`); err != nil {
		return nil, err
	}
	if _, ack, err := socket.Read(ctx); !bytes.Contains(ack, []byte("connection_ack")) {
		return nil, errors.Join(err, fmt.Errorf("want connection_ack, got %q", ack))
	}
	return socket, send(`{"type":"subscribe","id":"1","payload":` + opening("subscription Live($serviceId: ID!, $contentId: ID!, $episodeId: ID!) "+
		"{ episodeChanged(serviceId: $serviceId, contentId: $contentId, episodeId: $episodeId) { viewCount } }") +
		`"contentId":"` + contentID(0) + `","episodeId":"` + episodeID(0) + `"}}}`)
}

// follow keeps the latest count in seen, and returns why it stopped.
func follow(ctx context.Context, socket *websocket.Conn, seen, updates *atomic.Int64) error {
	defer func() { _ = socket.CloseNow() }()
	for {
		_, message, err := socket.Read(ctx)
		if err != nil {
			return err
		}
		_, rest, found := bytes.Cut(message, []byte(`"viewCount":`))
		digits, _, _ := bytes.Cut(rest, []byte("}"))
		n, err := strconv.ParseInt(string(digits), 10, 64)
		switch {
		case found && err == nil && n >= seen.Swap(n):
			updates.Add(1)
		case bytes.Contains(message, []byte(`"ping"`)):
			if err := socket.Write(ctx, websocket.MessageText, []byte(`{"type":"pong"}`)); err != nil {
				return err
			}
		case !bytes.Contains(message, []byte(`"pong"`)):
			return fmt.Errorf("want a count that does not fall, got %s", message)
		}
	}
}
