package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/pgflatline/pgflatline/internal/report"
)

// measure scrapes the exporter twice, one window apart, and returns the findings of its API.
func (s *story) measure(ctx context.Context) (findings report.FindingList, err error) {
	for _, pause := range []time.Duration{settleTime, findingWindow} {
		if err := wait(ctx, pause); err != nil {
			return findings, err
		}
		if _, err := get(ctx, s.url+"/metrics"); err != nil {
			return findings, err
		}
	}
	body, err := get(ctx, s.url+"/api/v1/findings")
	if err == nil {
		err = json.Unmarshal(body, &findings)
	}
	return findings, err
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	// No proxy, whatever the environment says, and no connection left open.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("GET %s: %w", url, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
