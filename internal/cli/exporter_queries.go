package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/pgflatline/pgflatline/internal/report"
)

const (
	exporterTime     = 15 * time.Second
	maxExporterBytes = 32 << 20
)

// exporterQueries returns a function that asks the exporter at address for a target's queries.
func exporterQueries(address, target string) (func(context.Context) ([]report.Query, error), error) {
	base, err := url.Parse(address)
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") || base.Host == "" {
		return nil, errors.New("it must be a URL such as http://localhost:10187") // not quoted: it may hold a password
	}
	endpoint := base.JoinPath("api/v1/queries")
	if target != "" {
		endpoint.RawQuery = url.Values{"target": {target}}.Encode()
	}
	return func(ctx context.Context) ([]report.Query, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint.String(), nil)
		if err != nil {
			return nil, err
		}
		request.Close = true
		response, err := (&http.Client{Timeout: exporterTime}).Do(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		var answer struct {
			Queries []report.Query
			Spans   map[string]float64
		}
		switch err := json.NewDecoder(io.LimitReader(response.Body, maxExporterBytes)).Decode(&answer); {
		case response.StatusCode != http.StatusOK || err != nil:
			return nil, fmt.Errorf("%s answered %s, not with a list of queries", endpoint.Redacted(), response.Status)
		case answer.Spans == nil:
			return nil, errors.New("that exporter receives no spans; give it --otlp.grpc-address or --otlp.http-address")
		}
		return answer.Queries, nil
	}, nil
}
