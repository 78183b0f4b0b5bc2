package monitor_test

import (
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pgflatline/pgflatline/internal/monitor"
	"github.com/pgflatline/pgflatline/internal/testenv"
)

// forward gives a loopback port whose new connections go to the port that next returns. Open ones stay where they are.
func forward(t *testing.T, next func() int) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(func() { listener.Close(); running.Wait() })
	pipe := func(to, from net.Conn) { _, _ = io.Copy(to, from); to.Close() }
	running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(next()))
			if err != nil {
				client.Close()
				continue
			}
			running.Go(func() { pipe(server, client) })
			running.Go(func() { pipe(client, server) })
		}
	})
	return listener.Addr().(*net.TCPAddr).Port
}

func TestTheMonitorFollowsItsAddressToANewPrimary(t *testing.T) {
	t.Parallel()
	old := testenv.StartPostgres(t)
	promoted := old.StartStandby(t)
	promoted.Promote(t)
	var failedOver atomic.Bool
	var connections atomic.Int64
	port := forward(t, func() int {
		if connections.Add(1)%2 == 0 || failedOver.Load() {
			return promoted.Port
		}
		return old.Port
	})
	w := watch(t, strings.Replace(old.MonitorDSN(t), ":"+strconv.Itoa(old.Port), ":"+strconv.Itoa(port), 1), func(o *monitor.Options) {
		o.Window, o.Filters.Databases.Include = time.Millisecond, []*regexp.Regexp{regexp.MustCompile("^postgres$")}
	})
	first := w.healthy().Instance.StartedAt
	for range 5 {
		if !w.healthy().Instance.StartedAt.Equal(first) {
			t.Fatal("an address that takes two servers in turn moved the monitor")
		}
	}
	failedOver.Store(true)
	w.until("the new primary", func(snapshot *monitor.Snapshot) error {
		if !snapshot.Up() || snapshot.Instance.StartedAt.Equal(first) {
			return fmt.Errorf("up %v, and still on the old one", snapshot.Up())
		}
		return nil
	})
}
