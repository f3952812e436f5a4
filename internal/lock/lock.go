// Package lock makes runs of the command take turns at a folder.
package lock

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/gofrs/flock"
)

// Wait takes the lock file at path. If another process holds it, Wait tells log
// that it is waiting for the activity named by doing. The system releases the
// lock of a process that dies, so none is ever stale.
func Wait(ctx context.Context, path string, log io.Writer, doing string) (unlock func(), err error) {
	l := flock.New(path, flock.SetPermissions(0o666))
	free, err := l.TryLock()
	if err == nil && !free {
		fmt.Fprintf(log, "Waiting for another biasedsa to finish %s…\n", doing)
		_, err = l.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return nil, err
	}
	return func() { _ = l.Close() }, nil
}
