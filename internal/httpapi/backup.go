package httpapi

import (
	"net/http"
	"sync"
	"time"

	"viewcount/internal/transfer"
	"viewcount/views"
)

// backupStall is how long a backup waits for a client that has stopped reading.
const backupStall = 2 * time.Minute

// backup returns the route that streams an archive of the store. It makes one at a time, since each keeps
// files that the store would have deleted.
func (a *api) backup() http.HandlerFunc {
	var running sync.Mutex
	return func(w http.ResponseWriter, r *http.Request) {
		if a.opts.Backup == nil {
			a.refuse(w, views.Errorf(views.BadInput, "this server's store is Cassandra; back it up with `nodetool snapshot`, or with `viewcount export --history`"))
			return
		}
		if !running.TryLock() {
			a.refuse(w, views.Errorf(views.Unavailable, "another backup is running; try again when it ends"))
			return
		}
		defer running.Unlock()
		// A store that takes no writes, as on a full disk, needs its backup all the more.
		if err := a.domain.Viewers.Flush(r.Context()); err != nil {
			w.Header().Set(transfer.BackupWarning, "the server could not store its latest unique viewers, so the copy lacks them")
		}
		w.Header().Set("Content-Type", "application/gzip")
		w.Header().Set("Cache-Control", "no-store")
		out := &patientWriter{ResponseWriter: w}
		err := a.opts.Backup(out)
		if err == nil {
			return
		}
		a.log.Warn("a backup was cut short", "cause", err)
		if out.started {
			panic(http.ErrAbortHandler) // so that even a plain download fails
		}
		a.refuse(w, views.Errorf(views.Unavailable, "the store could not be copied; the server's log says why"))
	}
}

// A patientWriter lets a reply take as long as its client keeps reading.
type patientWriter struct {
	http.ResponseWriter
	started bool
}

func (w *patientWriter) Write(p []byte) (int, error) {
	w.started = true
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(backupStall)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(p)
}
