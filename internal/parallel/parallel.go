// Package parallel makes many requests of one kind a few at a time.
package parallel

import (
	"cmp"

	"golang.org/x/sync/errgroup"
)

// Each calls do for every item, with up to limit calls at a time, and returns the first error. A call that fails stops no other.
// With a limit below 2, the calls are made in order on the caller's goroutine.
func Each[T any](limit int, items []T, do func(i int, item T) error) error {
	if limit < 2 || len(items) < 2 {
		var first error
		for i, item := range items {
			first = cmp.Or(first, do(i, item))
		}
		return first
	}
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error { return do(i, item) })
	}
	return group.Wait()
}
