package demo

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/pgflatline/pgflatline/internal/report"
)

const measurementWait = time.Minute

// showQueue tells what the exporter knows of the outbox, which nobody has declared.
func (s *story) showQueue(ctx context.Context) error {
	q, err := s.queue(ctx)
	// The exporter pauses between measurements, so its last may be from before the fix.
	for deadline := time.Now().Add(measurementWait); err == nil && q.Depth == nil && time.Now().Before(deadline); {
		if err = wait(ctx, time.Second); err == nil {
			q, err = s.queue(ctx)
		}
	}
	if err != nil {
		return err
	}
	s.step("The queue, found by its poll: %s is %s", q.Table, q.State)
	for _, fact := range q.Facts() {
		s.say("%s", fact)
	}
	s.say("If rows arrived and the relay stopped, it would be reported as stalled.")
	return nil
}

// queue scrapes the exporter, and returns the queue of its API.
func (s *story) queue(ctx context.Context) (report.Queue, error) {
	if _, err := get(ctx, s.url+"/metrics"); err != nil {
		return report.Queue{}, err
	}
	body, err := get(ctx, s.url+"/api/v1/queues")
	if err != nil {
		return report.Queue{}, err
	}
	var list report.QueueList
	if err := json.Unmarshal(body, &list); err != nil {
		return report.Queue{}, err
	}
	if len(list.Queues) == 0 {
		return report.Queue{}, errors.New("the exporter lists no queue")
	}
	return list.Queues[0], nil
}
