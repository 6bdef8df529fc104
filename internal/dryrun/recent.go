package dryrun

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
)

const (
	// validity is how long a dry run also answers for like pods.
	validity = 10 * time.Second
	// maxRecent bounds the memory that the answers take.
	maxRecent = 512
)

// Recent remembers what dry runs have just shown, which spares a backlog a request for each job. Losing it is safe.
type Recent[T any] struct{ answers *lru.Cache }

type answer[T any] struct {
	value T
	at    time.Time
}

// NewRecent returns an empty memory.
func NewRecent[T any]() Recent[T] { return Recent[T]{lru.New(maxRecent)} }

// Get returns what was added under the key, if that is still valid.
func (r Recent[T]) Get(key string, now time.Time) (value T, found bool) {
	entry, _ := r.answers.Get(key)
	if known, is := entry.(answer[T]); is && now.Sub(known.at) < validity {
		return known.value, true
	}
	return value, false
}

// Add remembers an answer.
func (r Recent[T]) Add(key string, value T, now time.Time) { r.answers.Add(key, answer[T]{value, now}) }

// Remove forgets one.
func (r Recent[T]) Remove(key string) { r.answers.Remove(key) }

// ExecutorTry is the latest try at creating an executor in a driver's place.
type ExecutorTry struct {
	Driver  types.UID
	At      time.Time
	Refusal error
}
