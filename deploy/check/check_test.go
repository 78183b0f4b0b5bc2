// Package check tests the deployment files against other projects' types and tools.
// It is a module of its own, so that Kubernetes is no dependency of pgflatline's users.
package check

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	monitoring "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// run takes a tool's path from the variable of its name, as make sets it, or else from PATH.
func run(t *testing.T, tool string, args ...string) string {
	t.Helper()
	program := cmp.Or(os.Getenv(strings.ToUpper(strings.ReplaceAll(tool, "-", "_"))), tool)
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", tool, args, err, output)
	}
	return string(output)
}

// decode refuses a misspelt field, which helm lint does not.
func decode(t *testing.T, manifests string) map[string][]any {
	t.Helper()
	objects := map[string][]any{}
	for _, document := range regexp.MustCompile(`(?m)^---$`).Split(manifests, -1) {
		var head struct{ Kind string }
		if err := yaml.Unmarshal([]byte(document), &head); err == nil && head.Kind == "" {
			continue
		}
		object := map[string]any{
			"Deployment": &apps.Deployment{}, "StatefulSet": &apps.StatefulSet{}, "Service": &core.Service{}, "ConfigMap": &core.ConfigMap{},
			"ServiceMonitor": &monitoring.ServiceMonitor{}, "PrometheusRule": &monitoring.PrometheusRule{},
		}[head.Kind]
		if err := yaml.UnmarshalStrict([]byte(document), object); err != nil || object == nil {
			t.Fatalf("%s: %v\n%.2000s", head.Kind, err, document)
		}
		objects[head.Kind] = append(objects[head.Kind], object)
	}
	return objects
}

func TestTheChart(t *testing.T) {
	const chart = "../helm/pgflatline"
	run(t, "helm", "lint", chart, "--set", "dsnSecret.name=db")
	if plain := decode(t, run(t, "helm", "template", "a", chart, "--set", "dsnSecret.name=db")); len(plain) != 2 {
		t.Errorf("by default: %v", plain)
	}
	all := decode(t, run(t, "helm", "template", "a", chart, "--set", "otlp.enabled=true,serviceMonitor.enabled=true,prometheusRule.enabled=true,"+
		"dashboards.enabled=true,prometheusRule.labels.release=kps,passwordsSecret=passwords",
		"--set-json", `targets=[{"name": "orders", "dsn": "host=127.0.0.1 port=1 user=a", "labels": {"cluster": "eu"}}]`))
	pod := all["Deployment"][0].(*apps.Deployment).Spec.Template.Spec
	rule, monitor := all["PrometheusRule"][0].(*monitoring.PrometheusRule), all["ServiceMonitor"][0].(*monitoring.ServiceMonitor)
	if len(pod.Volumes) != 2 || len(pod.Containers[0].Ports) != 3 || !*pod.Containers[0].SecurityContext.ReadOnlyRootFilesystem ||
		rule.Labels["release"] != "kps" || len(rule.Spec.Groups) != 6 || len(monitor.Spec.Endpoints) != 2 || len(all["ConfigMap"]) != 6 {
		t.Errorf("pod %+v, rule %+v, monitor %+v", pod, rule.ObjectMeta, monitor.Spec)
	}
	for _, object := range all["ConfigMap"] {
		for name, content := range object.(*core.ConfigMap).Data {
			if name == "targets.yaml" {
				expectTargetsToLoad(t, content)
			} else if !json.Valid([]byte(content)) {
				t.Errorf("%s is not JSON", name)
			}
		}
	}
}

func TestTheChartMountsFilesForOneServer(t *testing.T) {
	objects := decode(t, run(t, "helm", "template", "a", "../helm/pgflatline", "--set", "dsnSecret.name=db,passwordsSecret=passwords,tcpProbes=true",
		"--set-json", `extraVolumes=[{"name": "ca", "secret": {"secretName": "ca"}}],extraVolumeMounts=[{"name": "ca", "mountPath": "/ca"}]`))
	spec := objects["Deployment"][0].(*apps.Deployment).Spec
	if pod := spec.Template.Spec; len(pod.Volumes) != 2 || len(pod.Containers[0].VolumeMounts) != 2 ||
		pod.Containers[0].ReadinessProbe.TCPSocket == nil || spec.Strategy.Type != apps.RecreateDeploymentStrategyType {
		t.Errorf("%+v", spec)
	}
}

func TestTheChartCarriesTheAcceptFileAndThePasswordCommand(t *testing.T) {
	objects := decode(t, run(t, "helm", "template", "a", "../helm/pgflatline", "--set", "dsnSecret.name=db,passwordCommand=echo 'a b',serviceAccountName=iam,otlp.enabled=true",
		"--set-json", `accept=[{"fingerprint": "0123456789abcdef", "reason": "a report"}]`))
	pod := objects["Deployment"][0].(*apps.Deployment).Spec.Template.Spec
	container := pod.Containers[0]
	if pod.ServiceAccountName != "iam" || container.Env[1].Value != "echo 'a b'" || len(pod.Volumes) != 2 || container.Resources.Requests.Memory().String() != "200Mi" ||
		!slices.Contains(container.Args, "--accept.file="+container.VolumeMounts[0].MountPath) {
		t.Errorf("%+v", pod)
	}
	file := filepath.Join(t.TempDir(), "accept.yaml")
	if err := os.WriteFile(file, []byte(objects["ConfigMap"][0].(*core.ConfigMap).Data["accept.yaml"]), 0o600); err != nil {
		t.Fatal(err)
	}
	expectFlagsToLoad(t, "diagnose", "--accept.file", file)
}

func TestTheChartCarriesTheQueuesSettings(t *testing.T) {
	objects := decode(t, run(t, "helm", "template", "a", "../helm/pgflatline", "--set", "dsnSecret.name=db,queues.measure=true,queues.stallAfter=90s,queues.limit=0",
		"--set-json", `queues.declared=[{"table": "public.outbox", "waiting": "status <> 'published'", "max_age": "10m"}]`))
	pod, declared := objects["Deployment"][0].(*apps.Deployment).Spec.Template.Spec, objects["ConfigMap"][0].(*core.ConfigMap)
	args := pod.Containers[0].Args
	want := []string{"serve", "--queues.file=" + pod.Containers[0].VolumeMounts[0].MountPath, "--queues.measure", "--queues.stall-after=90s", "--queues.limit=0"}
	if !slices.Equal(args, want) || pod.Volumes[0].ConfigMap.Name != declared.Name {
		t.Fatalf("%+v", pod)
	}
	file := filepath.Join(t.TempDir(), "queues.yaml")
	if err := os.WriteFile(file, []byte(declared.Data["queues.yaml"]), 0o600); err != nil {
		t.Fatal(err)
	}
	expectFlagsToLoad(t, "queues", "--queues.file", file, args[2], args[3])
	if help := run(t, "pgflatline", "serve", "--help"); !strings.Contains(help, "--queues.limit") {
		t.Errorf("serve has no --queues.limit:\n%s", help)
	}
}

// expectFlagsToLoad runs a command as far as its first connection, by which time it has read its files.
func expectFlagsToLoad(t *testing.T, command string, flags ...string) {
	output, _ := exec.Command(os.Getenv("PGFLATLINE"), append([]string{command, "--dsn=host=127.0.0.1 port=1"}, flags...)...).CombinedOutput()
	if !strings.Contains(string(output), "cannot connect") {
		t.Errorf("%s gives: %s", flags, output)
	}
}

func TestTheWorkflows(t *testing.T) {
	files, _ := filepath.Glob("../../.github/workflows/*.yml")
	if len(files) == 0 {
		t.Fatal("there is no workflow")
	}
	run(t, "actionlint", files...)
}

func expectTargetsToLoad(t *testing.T, content string) {
	file := filepath.Join(t.TempDir(), "targets.yaml")
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, _ := exec.Command(os.Getenv("PGFLATLINE"), "check", "--config.file", file).CombinedOutput(); !strings.Contains(string(output), "orders: The server cannot be reached") {
		t.Errorf("the chart's config file gives: %s", output)
	}
}

func TestTheSidecarAndTheOperatorsFormOfTheRules(t *testing.T) {
	sidecar, err := os.ReadFile("../kubernetes/sidecar.yaml")
	if objects := decode(t, string(sidecar)+"---\n"+run(t, "pgflatline", "generate", "rules", "--form=prometheusrule")); err != nil || len(objects) != 2 {
		t.Errorf("%v, %v", objects, err)
	}
}

func TestComposeMountsExistAndPortsAreOnLoopback(t *testing.T) {
	var stack struct {
		Services map[string]struct {
			Volumes []struct{ Source string }
			Ports   []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	if err := json.Unmarshal([]byte(run(t, "docker-compose", "-f", "../compose/compose.yaml", "config", "--format=json")), &stack); err != nil || len(stack.Services) != 6 {
		t.Fatal(stack, err)
	}
	for name, service := range stack.Services {
		for _, volume := range service.Volumes {
			if _, err := os.Stat(volume.Source); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s listens on %q", name, port.HostIP)
			}
		}
	}
}

func TestTheUnit(t *testing.T) {
	unit, err := os.ReadFile("../systemd/pgflatline.service")
	file := filepath.Join(t.TempDir(), "pgflatline.service")
	if err == nil {
		err = os.WriteFile(file, []byte(strings.Replace(string(unit), "/usr/bin/pgflatline", os.Getenv("PGFLATLINE"), 1)), 0o644)
	}
	// It exits 0 on a misspelt setting, so its output counts too.
	if output := run(t, "systemd-analyze", "verify", file); err != nil || strings.Contains(output, "pgflatline") {
		t.Errorf("%v: %s", err, output)
	}
	run(t, "systemd-analyze", "security", "--offline=true", "--threshold=20", file)
	expectFlagsToLoad(t, "diagnose", "--accept.file=../systemd/accept.yaml", "--queues.file=../systemd/queues.yaml")
}
