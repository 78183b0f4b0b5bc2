package sqltext

import (
	"math"
	"strings"
	"testing"
	"time"
)

var readers = map[string]func(string){
	"FingerprintOf": func(sql string) { FingerprintOf(sql) },
	"KindOf":        func(sql string) { KindOf(sql) },
	"Redact":        func(sql string) { Redact(sql, math.MaxInt) },
	"Shorten":       func(sql string) { Shorten(sql, 100) },
	"References":    func(sql string) { References(sql) },
}

func BenchmarkPoll(b *testing.B) {
	sql := readPairs(b)[0].A
	for name, read := range readers {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				read(sql)
			}
		})
	}
}

// BenchmarkHostileGrowth reports the time per byte of a text 16 times as long,
// over that of the short one: 1 is linear and 16 quadratic.
func BenchmarkHostileGrowth(b *testing.B) {
	const shortBytes, factor = 16 << 10, 16
	for _, piece := range []string{
		"+", "- ", "/*", "(", "'a'\n", "'a' --\n", `\'`, "$a", "$a$ $b", "%(a", "@e", "a? ", "U&'' /**/", "1::a(", "(1),", "cast(",
		"with a(", "with a as (),", "a.", "(select a,", "select a,b from ",
	} {
		short := "SELECT " + strings.Repeat(piece, shortBytes/len(piece))
		long := "SELECT " + strings.Repeat(piece, factor*(shortBytes/len(piece)))
		b.Run(piece, func(b *testing.B) {
			var shortTime, longTime time.Duration
			for b.Loop() {
				for range factor {
					shortTime += timeReaders(short)
				}
				longTime += timeReaders(long)
			}
			b.ReportMetric(float64(longTime)/float64(shortTime), "growth")
		})
	}
}

func timeReaders(sql string) time.Duration {
	start := time.Now()
	for _, read := range readers {
		read(sql)
	}
	return time.Since(start)
}
