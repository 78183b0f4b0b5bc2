package queue

import "github.com/pgflatline/pgflatline/internal/query"

// OfEach is Of for each of a statement's scans.
func OfEach(s *query.Statement, declarations []Declaration) (queues map[*query.Scan][]Queue, err error) {
	queues = map[*query.Scan][]Queue{}
	for _, scan := range s.Scans() {
		if queues[scan], err = Of(scan, s.Catalog(), declarations); err != nil {
			return nil, err
		}
	}
	return queues, nil
}
