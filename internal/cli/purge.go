package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/model"

	"github.com/pgflatline/pgflatline/internal/postgres"
	"github.com/pgflatline/pgflatline/internal/purge"
)

func purgeCommand(app *kingpin.Application) command {
	cmd := app.Command("purge", "Print a psql script that deletes a table's old, finished rows in short batches. It runs nothing. Exits 2 if it cannot write a safe one.")
	var options purge.Options
	cmd.Arg("table", "The table, as NAME or SCHEMA.NAME.").Required().StringVar(&options.Table)
	flags := newServerFlags(cmd).withTarget(cmd).withQueuesFile(cmd)
	database := cmd.Flag("database", "The table's database, if it is not the DSN's.").PlaceHolder("NAME").String()
	olderThan := cmd.Flag("older-than", "How long a finished row is kept, such as 30d or 12h.").Required().PlaceHolder("DURATION").String()
	cmd.Flag("finished", "The condition that is true only of finished rows. Else the queues file's, or the library's.").PlaceHolder("SQL").StringVar(&options.Finished)
	cmd.Flag("age-column", "The column from which a row's age is counted: best, the time at which it was finished. Else the library's.").PlaceHolder("COLUMN").StringVar(&options.AgeColumn)
	cmd.Flag("archive", "Move the rows to this table, which has the same columns.").PlaceHolder("TABLE").StringVar(&options.Archive)
	cmd.Flag("allow-cascade", "Let foreign keys delete or change the rows of other tables.").BoolVar(&options.AllowCascade)

	return command{cmd, func(ctx context.Context, out streams) error {
		age, err := model.ParseDuration(*olderThan)
		if options.OlderThan = time.Duration(age); err != nil || options.OlderThan < time.Second {
			return fmt.Errorf("--older-than: %q is not a duration of 1s or more, such as 30d or 12h", *olderThan)
		}
		target, err := flags.single()
		if err != nil {
			return err
		}
		if declarations := target.Queues.Load(); declarations != nil {
			options.Declarations = *declarations
		}
		server, err := postgres.NewServer(target.Credentials)
		if err != nil {
			return err
		}
		defer server.Close()
		limited, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		return unlessInterrupted(ctx, server.WithDatabaseNow(limited, *database, func(session *postgres.Session) error {
			plan, err := purge.Read(limited, session, options)
			if err != nil {
				return err
			}
			script, err := plan.Script()
			if err == nil {
				_, err = io.WriteString(out.stdout, script)
			}
			return err
		}))
	}}
}
