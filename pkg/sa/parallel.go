package sa

import (
	"cmp"
	"context"
	"fmt"

	"github.com/biasedsa/biasedsa/internal/crew"
)

// catch, deferred, turns a panic in the user's code into an error.
func catch(err *error, who string) {
	if v := recover(); v != nil {
		*err = fmt.Errorf("sa: %s panicked: %v", who, v)
	}
}

// parallel is [onCrew] for a single batch of jobs.
func parallel(ctx context.Context, workers, n int, who string, job func(worker, i int) error) error {
	c := crew.New(max(1, min(workers, n)))
	defer c.Dismiss()
	return onCrew(ctx, c, n, who, job)
}

// onCrew runs jobs 0 … n−1 until one fails or ctx ends. It returns the error of
// the lowest failed job; who is blamed for a panic.
func onCrew(ctx context.Context, c *crew.Crew, n int, who string, job func(worker, i int) error) error {
	return cmp.Or(c.Do(n, func(worker, i int) (err error) {
		defer catch(&err, who)
		if err := ctx.Err(); err != nil {
			return err
		}
		return job(worker, i)
	}), ctx.Err())
}
