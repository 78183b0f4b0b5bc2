package pgflatlineconnector

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const first, second = "SELECT FROM first WHERE a = 'canary'", "SELECT FROM second"

func TestIdleSeriesAreRepeatedWithOneStartTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, started := start(t, nil), time.Now()
		expect(t, p.flush(), callsTotal, map[string]float64{"other": 0})
		p.send(calls(first, time.Second, time.Second))
		for range 100 {
			point := onePoint(t, p.flush(), callsTotal, first)
			if point.DoubleValue() != 2 || !point.StartTimestamp().AsTime().Equal(started) || !point.Timestamp().AsTime().Equal(time.Now()) {
				t.Fatalf("%v calls from %v to %v", point.DoubleValue(), point.StartTimestamp(), point.Timestamp())
			}
		}
	})
}

func TestASeriesThatLeavesTheLimitGoesStaleOnceAndResumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, a, b := start(t, func(c *Config) { c.Limit = 1 }), fingerprint(first), fingerprint(second)
		p.send(calls(first, time.Second))
		expect(t, p.flush(), callsTotal, map[string]float64{a: 1, "other": 0})

		p.send(calls(second, time.Minute))
		p.send(calls(first, time.Second))
		displaced := p.flush()
		expect(t, displaced, callsTotal, map[string]float64{a: stale, b: 1, "other": 1})
		expect(t, displaced, info, map[string]float64{a: stale, b: 1})
		expect(t, p.flush(), callsTotal, map[string]float64{b: 1, "other": 1})

		p.send(calls(first, time.Hour))
		expect(t, p.flush(), callsTotal, map[string]float64{a: 2, b: stale, "other": 1})
	})
}

func TestARefusedFlushLosesNoCountAndNoStaleMark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, func(c *Config) { c.Limit = 1 })
		p.send(calls(first, time.Second))
		p.flush()
		p.send(calls(second, time.Minute))
		p.outcome <- func(context.Context) error { return errors.New("refused") }
		p.tick()
		expect(t, p.flush(), callsTotal, map[string]float64{fingerprint(first): stale, fingerprint(second): 1, "other": 0})
	})
}

func TestQueryTextIsRedactedOrLeftOut(t *testing.T) {
	for keep, want := range map[bool]string{true: "SELECT FROM first WHERE a = ?", false: ""} {
		synctest.Test(t, func(t *testing.T) {
			p := start(t, func(c *Config) { c.QueryText = keep })
			p.send(calls(first, time.Second))
			if text, _ := onePoint(t, p.flush(), info, first).Attributes().Get("query"); text.Str() != want {
				t.Errorf("query_text: %v gave %q", keep, text.Str())
			}
		})
	}
}

func TestConcurrentSendersLoseNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const senders, each = 64, 500
		p := start(t, nil)
		var sending sync.WaitGroup
		for range senders {
			sending.Go(func() { p.send(calls(first, slices.Repeat([]time.Duration{time.Second}, each)...)) })
		}
		p.flush()
		sending.Wait()
		expect(t, p.flush(), callsTotal, map[string]float64{fingerprint(first): senders * each, "other": 0})
	})
}

func TestShutdownFlushesOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, nil)
		p.send(calls(first, time.Second))
		must(t, p.Shutdown(t.Context()))
		must(t, p.Shutdown(t.Context()))
		expect(t, p.flush(), callsTotal, map[string]float64{fingerprint(first): 1, "other": 0})
	})
}

func TestAStuckExporterHoldsUpNeitherSpansNorShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, release := start(t, nil), make(chan struct{})
		defer close(release)
		p.outcome <- func(context.Context) error { <-release; return errors.New("too late") }
		p.tick()
		p.send(calls(first, time.Second))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := p.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Shutdown returned %v", err)
		}
	})
}
