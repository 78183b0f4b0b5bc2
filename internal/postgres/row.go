package postgres

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/pgflatline/pgflatline/internal/stats"
)

// A Row hands out binary columns from left to right. NULL reads as the zero value.
// Decoding here, rather than through Scan, is most of why a collection is cheap.
type Row struct {
	values [][]byte
	err    error
}

var errColumnType = errors.New("the server sent a column of an unexpected type")

func (r *Row) next() []byte {
	if len(r.values) == 0 {
		r.err = errColumnType
		return nil
	}
	value := r.values[0]
	r.values = r.values[1:]
	return value
}

// NextIsNull looks at the next column without reading it.
func (r *Row) NextIsNull() bool { return len(r.values) > 0 && r.values[0] == nil }

// Int reads a smallint, integer or bigint.
func (r *Row) Int() int64 {
	switch value := r.next(); len(value) {
	case 8:
		return int64(binary.BigEndian.Uint64(value))
	case 4:
		return int64(int32(binary.BigEndian.Uint32(value)))
	case 2:
		return int64(int16(binary.BigEndian.Uint16(value)))
	case 0:
	default:
		r.err = errColumnType
	}
	return 0
}

// OID reads an oid.
func (r *Row) OID() stats.OID { return stats.OID(r.Int()) }

// Float reads a double precision.
func (r *Row) Float() float64 { return math.Float64frombits(uint64(r.Int())) }

// Bool reads a boolean.
func (r *Row) Bool() bool {
	value := r.next()
	return len(value) == 1 && value[0] != 0
}

// Text reads a text, name or "char".
func (r *Row) Text() string { return string(r.next()) }

// Texts reads a JSON array of strings that was cast to text.
func (r *Row) Texts() (texts []string) {
	if value := r.next(); value != nil && json.Unmarshal(value, &texts) != nil {
		r.err = errColumnType
	}
	return texts
}

// Time reads a timestamptz.
func (r *Row) Time() time.Time {
	const epochMicros = 946_684_800_000_000 // 2000-01-01, where PostgreSQL counts from
	if r.NextIsNull() {
		r.next()
		return time.Time{}
	}
	return time.UnixMicro(epochMicros + r.Int())
}

// arrayOf decodes an array of OIDs or bigints that has no NULL in it.
func arrayOf[N ~int64 | ~uint32](array []byte) []N {
	const headerBytes, lengthBytes = 20, 4
	rest, width := array[min(len(array), headerBytes):], binary.Size(N(0))
	numbers := make([]N, 0, len(rest)/(lengthBytes+width))
	for element := range slices.Chunk(rest, lengthBytes+width) {
		if width == 4 {
			numbers = append(numbers, N(binary.BigEndian.Uint32(element[lengthBytes:])))
		} else {
			numbers = append(numbers, N(binary.BigEndian.Uint64(element[lengthBytes:])))
		}
	}
	return numbers
}

// IntArray writes numbers as an array argument.
func IntArray[N ~int64 | ~uint32](numbers []N) string {
	array := []byte{'{'}
	for i, number := range numbers {
		if i > 0 {
			array = append(array, ',')
		}
		array = strconv.AppendInt(array, int64(number), 10)
	}
	return string(append(array, '}'))
}
