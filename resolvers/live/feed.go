package live

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"viewcount/internal/ground/batch"
)

const pollPause = 250 * time.Millisecond

// A feed polls the store for the counts that have subscribers, which shows the views of every server
// alike. Its cost follows the number of topics, and not of subscribers.
type feed[K comparable, E any] struct {
	read  func(ctx context.Context, service string, keys []K) ([]int64, error)
	event func(service string, key K, value int64, err error) E
	seats *seats

	mu     sync.Mutex
	topics map[topicName[K]]*topic[E]
	polls  int // begun so far
}

type topicName[K comparable] struct {
	service string
	key     K
}

type topic[E any] struct {
	value  int64
	failed bool
	// subscribers holds for each the first poll that began after it came. It is sent that poll's value.
	subscribers map[chan E]int
}

// follow returns a channel that holds the latest event until ctx ends.
func (f *feed[K, E]) follow(ctx context.Context, service string, key K) (<-chan E, error) {
	name, events := topicName[K]{service, key}, make(chan E, 1)
	f.mu.Lock()
	defer f.mu.Unlock()
	t := f.topics[name]
	topics := 0 // that stand in its way
	if t == nil {
		topics = len(f.topics)
	}
	leave, err := f.seats.take(ctx, topics)
	if err != nil {
		return nil, err
	}
	if t == nil {
		if f.topics == nil {
			f.topics = map[topicName[K]]*topic[E]{}
		}
		t = &topic[E]{subscribers: map[chan E]int{}}
		f.topics[name] = t
	}
	t.subscribers[events] = f.polls + 1

	context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		leave()
		if delete(t.subscribers, events); len(t.subscribers) == 0 {
			delete(f.topics, name)
		}
	})
	return events, nil
}

func (f *feed[K, E]) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollPause):
			f.poll(ctx)
		}
	}
}

func (f *feed[K, E]) poll(ctx context.Context) {
	byService := map[string][]K{}
	f.mu.Lock()
	f.polls++
	for name := range f.topics {
		byService[name.service] = append(byService[name.service], name.key)
	}
	f.mu.Unlock()

	services := slices.Collect(maps.Keys(byService))
	_ = batch.Each(len(services), 8, func(s int) error {
		service, keys := services[s], byService[services[s]]
		values, err := f.read(ctx, service, keys)
		for i, key := range keys {
			var value int64
			if err == nil {
				value = values[i]
			}
			f.publish(topicName[K]{service, key}, value, err)
		}
		return nil // a failed read is an event
	})
}

func (f *feed[K, E]) publish(name topicName[K], value int64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	t := f.topics[name]
	if t == nil {
		return
	}
	changed := value != t.value || t.failed != (err != nil)
	t.value, t.failed = value, err != nil
	event := sync.OnceValue(func() E { return f.event(name.service, name.key, value, err) })
	for events, first := range t.subscribers {
		if first == f.polls || first < f.polls && changed {
			// The feed alone sends, so once an unread event is taken out the send cannot block.
			select {
			case <-events:
			default:
			}
			events <- event()
		}
	}
}
