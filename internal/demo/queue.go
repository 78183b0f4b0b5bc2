package demo

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/pgflatline/pgflatline/internal/report"
)

// showQueue tells what the exporter knows of the outbox, which nobody has declared.
func (s *story) showQueue(ctx context.Context) error {
	body, err := get(ctx, s.url+"/api/v1/queues")
	if err != nil {
		return err
	}
	var list report.QueueList
	if err := json.Unmarshal(body, &list); err != nil {
		return err
	}
	if len(list.Queues) == 0 {
		return errors.New("the exporter lists no queue")
	}
	q := list.Queues[0]
	s.step("The queue, found by its poll: %s is %s", q.Table, q.State)
	for _, fact := range q.Facts() {
		s.say("%s", fact)
	}
	s.say("If rows arrived and the relay stopped, it would be reported as stalled.")
	return nil
}
