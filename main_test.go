package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestOnlyTheConnectorLinksTheCollector(t *testing.T) {
	for _, root := range []string{".", "./tracing", "./collector"} {
		output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", root).CombinedOutput()
		if err != nil || !strings.Contains(string(output), "prometheus/client_golang") {
			t.Fatalf("go list -deps %s: %v\n%s", root, err, output)
		}
		for _, dependency := range strings.Fields(string(output)) {
			if strings.HasPrefix(dependency, "go.opentelemetry.io/collector") {
				t.Errorf("%s links %s", root, dependency)
			}
		}
	}
}
