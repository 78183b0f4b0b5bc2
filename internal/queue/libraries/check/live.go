package main

import (
	"context"
	"fmt"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	wsql "github.com/ThreeDotsLabs/watermill-sql/v4/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
)

// A live queue has a worker, which creates the tables and takes jobs with its library's defaults, and a producer of such jobs.
type live interface {
	startWorker(context.Context, *pgxpool.Pool)
	producer(context.Context, *pgxpool.Pool) (send func())
}

var liveQueues = map[string]live{
	"river":           liveRiver{},
	"watermill-log":   liveWatermill{"log", wsql.DefaultPostgreSQLSchema{}, wsql.DefaultPostgreSQLOffsetsAdapter{}},
	"watermill-queue": liveWatermill{"queue", wsql.PostgreSQLQueueSchema{}, wsql.PostgreSQLQueueOffsetsAdapter{}},
}

// runLive is a "worker" or a "producer" until it is killed.
func runLive(ctx context.Context, pool *pgxpool.Pool, queue live, role string) {
	act := func() {}
	if role == "worker" {
		queue.startWorker(ctx, pool)
	} else {
		act = queue.producer(ctx, pool)
	}
	fmt.Println("ready")
	for range time.Tick(200 * time.Millisecond) {
		act()
	}
}

type liveRiver struct{}

func (liveRiver) startWorker(ctx context.Context, pool *pgxpool.Pool) {
	check(riverClient(ctx, pool, river.QueueDefault).Start(ctx))
}

func (liveRiver) producer(ctx context.Context, pool *pgxpool.Pool) func() {
	client := must(river.NewClient(riverpgxv5.New(pool), &river.Config{}))
	must(client.Insert(ctx, mail{}, &river.InsertOpts{ScheduledAt: time.Now().Add(48 * time.Hour)}))
	return func() { must(client.Insert(ctx, mail{}, nil)) }
}

type liveWatermill struct {
	topic   string
	schema  wsql.SchemaAdapter
	offsets wsql.OffsetsAdapter
}

func (w liveWatermill) startWorker(ctx context.Context, pool *pgxpool.Pool) {
	config := wsql.SubscriberConfig{SchemaAdapter: w.schema, OffsetsAdapter: w.offsets, InitializeSchema: true}
	messages := must(must(wsql.NewSubscriber(wsql.BeginnerFromPgx(pool), config, watermill.NewStdLogger(false, false))).Subscribe(ctx, w.topic))
	go func() {
		for m := range messages {
			m.Ack()
		}
	}()
}

func (w liveWatermill) producer(_ context.Context, pool *pgxpool.Pool) func() {
	publisher := must(wsql.NewPublisher(wsql.BeginnerFromPgx(pool), wsql.PublisherConfig{SchemaAdapter: w.schema}, nil))
	return func() { check(publisher.Publish(w.topic, message.NewMessage(watermill.NewUUID(), []byte("{}")))) }
}
