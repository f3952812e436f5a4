package sa

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
)

// catch, deferred, turns a panic in the user's code into an error.
func catch(err *error, who string) {
	if v := recover(); v != nil {
		*err = fmt.Errorf("sa: %s panicked: %v", who, v)
	}
}

// parallel runs jobs 0 … n−1 on up to workers goroutines, until one fails or
// ctx ends. It returns the error of the lowest failed job; who is blamed for a panic.
func parallel(ctx context.Context, workers, n int, who string, job func(worker, i int) error) error {
	var (
		next     atomic.Int64
		mu       sync.Mutex
		failedAt = n
		failure  error
		group    sync.WaitGroup
	)
	try := func(worker, i int) (err error) {
		defer catch(&err, who)
		return job(worker, i)
	}
	work := func(worker int) {
		for i := int(next.Add(1) - 1); i < n && ctx.Err() == nil; i = int(next.Add(1) - 1) {
			if err := try(worker, i); err != nil {
				next.Store(int64(n))
				mu.Lock()
				if i < failedAt {
					failedAt, failure = i, err
				}
				mu.Unlock()
			}
		}
	}
	for worker := 1; worker < min(workers, n); worker++ {
		group.Go(func() { work(worker) })
	}
	work(0)
	group.Wait()
	return cmp.Or(failure, ctx.Err())
}
