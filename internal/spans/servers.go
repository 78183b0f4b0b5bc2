package spans

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
)

const (
	// maxServers is how many servers one query has series for. Calls to any more count as those of no server.
	maxServers   = 8
	maxHostBytes = 253
	defaultPort  = 5432
)

// A server is where a span says that its call went.
type server struct {
	host string
	port int64
}

// address is written as in pgflatline_address_info, or is empty.
func (s server) address() string {
	if s.host == "" {
		return ""
	}
	return net.JoinHostPort(strings.ToLower(sqltext.Printable(s.host)), strconv.FormatInt(cmp.Or(s.port, defaultPort), 10))
}

// lastServer is the last one that a query's spans named. scope is that span's library, and silentScope the last that named none.
type lastServer struct {
	server
	scope, silentScope uint64
}

// fillInServer gives a span without a server the one that another library names for the query. Of two stacked libraries, only one may know it.
func (g *group) fillInServer(e *event) {
	last := &g.lastServer
	if e.server.host == "" {
		if last.silentScope = e.scope; last.scope != e.scope {
			e.server = last.server
		}
		return
	}
	if last.scope = e.scope; last.server == e.server {
		return
	}
	first := last.host == ""
	last.server = server{strings.Clone(e.server.host), e.server.port}
	if first && !g.reported && last.silentScope != e.scope && len(g.unreported) == 1 {
		g.unreported[0].server = last.server
	}
}

// byServer splits one query's totals. It is not a map, because nearly every query has one server.
type byServer []serverTotals

type serverTotals struct {
	server
	Totals
}

func (b *byServer) add(s server, t Totals) {
	for i := range *b {
		if (*b)[i].server == s {
			(*b)[i].Add(t)
			return
		}
	}
	if len(*b) >= maxServers && s != (server{}) {
		b.add(server{}, t)
		return
	}
	*b = append(*b, serverTotals{server{strings.Clone(s.host), s.port}, t})
}

// drain hands the totals over and keeps the servers, so that adding to them again does not allocate.
func (b byServer) drain(take func(server, Totals)) {
	for i := range b {
		take(b[i].server, b[i].Totals)
		b[i].Totals = Totals{}
	}
}

// byAddress adds up the spellings of each server.
func (b byServer) byAddress() map[string]Totals {
	sums := map[string]Totals{}
	for _, s := range b {
		sum := sums[s.address()]
		sum.Add(s.Totals)
		sums[s.address()] = sum
	}
	return sums
}
