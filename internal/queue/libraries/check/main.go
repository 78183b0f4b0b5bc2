// Command check has a Go queue library create its tables and work on them, in the database of the PG* variables.
// With "worker" or "producer" as a second argument, it keeps running as that.
// It is a module of its own, so that pgflatline does not require those libraries.
package main

import (
	"context"
	"log"
	"os"
	"time"

	wsql "github.com/ThreeDotsLabs/watermill-sql/v4/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

func main() {
	ctx := context.Background()
	pool := must(pgxpool.New(ctx, ""))
	if len(os.Args) > 2 {
		runLive(ctx, pool, liveQueues[os.Args[1]], os.Args[2])
	}
	map[string]func(context.Context, *pgxpool.Pool){"river": runRiver, "watermill-sql": runWatermill}[os.Args[1]](ctx, pool)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

type mail struct{}

func (mail) Kind() string { return "mail" }

// riverClient creates the tables, and returns a client that works on one queue.
func riverClient(ctx context.Context, pool *pgxpool.Pool, queue string) *river.Client[pgx.Tx] {
	driver, workers := riverpgxv5.New(pool), river.NewWorkers()
	must(must(rivermigrate.New(driver, nil)).Migrate(ctx, rivermigrate.DirectionUp, nil))
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[mail]) error { return nil }))
	return must(river.NewClient(driver, &river.Config{Workers: workers, Queues: map[string]river.QueueConfig{queue: {MaxWorkers: 10}}}))
}

func runRiver(ctx context.Context, pool *pgxpool.Pool) {
	client := riverClient(ctx, pool, "worked")
	for _, options := range []*river.InsertOpts{{Queue: "worked"}, nil, {ScheduledAt: time.Now().Add(48 * time.Hour)}} {
		must(client.Insert(ctx, mail{}, options))
	}
	completed, _ := client.Subscribe(river.EventKindJobCompleted)
	check(client.Start(ctx))
	<-completed
	check(client.Stop(ctx))
}

func runWatermill(ctx context.Context, pool *pgxpool.Pool) {
	db := wsql.BeginnerFromPgx(pool)
	for topic, schema := range map[string]wsql.SchemaAdapter{"queue": wsql.PostgreSQLQueueSchema{}, "log": wsql.DefaultPostgreSQLSchema{}} {
		publisher := must(wsql.NewPublisher(db, wsql.PublisherConfig{SchemaAdapter: schema, AutoInitializeSchema: true}, nil))
		check(publisher.Publish(topic, message.NewMessage("a", []byte("{}")), message.NewMessage("b", []byte("{}"))))
	}
	first := wsql.Row{Offset: 1}
	ack := must(wsql.PostgreSQLQueueOffsetsAdapter{}.AckMessageQuery(wsql.AckMessageQueryParams{Topic: "queue", LastRow: first, Rows: []wsql.Row{first}}))
	must(pool.Exec(ctx, ack.Query, ack.Args...))
}
