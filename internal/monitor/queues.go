package monitor

import (
	"slices"

	"github.com/pgflatline/pgflatline/internal/queue"
)

// QueuesIn returns the declarations that now apply in a database.
func (o Options) QueuesIn(database string) []queue.Declaration {
	if o.Queues == nil || o.Queues.Load() == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(*o.Queues.Load()), func(d queue.Declaration) bool { return d.Database != "" && d.Database != database })
}
