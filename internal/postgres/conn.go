package postgres

import (
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// A Conn answers queries: it is a connection to a server, or a recording of one.
type Conn interface {
	// Send runs the queries in one round trip, and passes on the binary rows of those that have an Each.
	Send(ctx context.Context, queries []Query, each func(query int, values [][]byte)) error
	// Major is the server's major version.
	Major() int
	// PID is the process ID that the connection was given. Behind a pooler it is no backend's.
	PID() int64
	// Encoding is the client_encoding under which the server's texts can be read.
	Encoding() string
	Closed() bool
}

const unconverted = "SQL_ASCII"

var binaryResults = []int16{1}

type serverConn struct {
	conn  *pgconn.PgConn
	lease *lease
}

func (c serverConn) Send(ctx context.Context, queries []Query, each func(int, [][]byte)) error {
	var batch pgconn.Batch
	for _, query := range queries {
		params := make([][]byte, len(query.Args))
		for i, arg := range query.Args {
			params[i] = append([]byte{}, arg...)
		}
		batch.ExecParams(query.SQL+OwnMark, params, nil, nil, binaryResults)
	}
	results := c.conn.ExecBatch(ctx, &batch)
	for i := 0; results.NextResult(); i++ {
		reader := results.ResultReader()
		for queries[i].Each != nil && reader.NextRow() {
			each(i, reader.Values())
		}
		_, _ = reader.Close() // its error is also the batch's
	}
	return results.Close()
}

func (c serverConn) Major() int {
	version := c.conn.ParameterStatus("server_version")
	major, _ := strconv.Atoi(strings.TrimSuffix(version, strings.TrimLeft(version, "0123456789")))
	return major
}

func (c serverConn) Encoding() string {
	if encoding := c.conn.ParameterStatus("server_encoding"); encoding == unconverted || encoding == "MULE_INTERNAL" {
		return unconverted
	}
	return "UTF8"
}

func (c serverConn) PID() int64   { return int64(c.conn.PID()) }
func (c serverConn) Closed() bool { return c.conn.IsClosed() }
