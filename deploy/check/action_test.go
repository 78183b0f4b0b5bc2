package check

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const actionPath = ".github/actions/rehearse/action.yml"

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("../..", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// lintInRepository has actionlint check a user's repository, which has a workflow and a copy of the action.
func lintInRepository(t *testing.T, workflow, action string) (output string, passed bool) {
	t.Helper()
	root := t.TempDir()
	for path, content := range map[string]string{".git/HEAD": "", ".github/workflows/polls.yml": workflow, "tools/pgflatline/" + actionPath: action} {
		path = filepath.Join(root, path)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	lint := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("ACTIONLINT"), "actionlint"))
	lint.Dir = root
	printed, err := lint.CombinedOutput()
	return string(printed), err == nil
}

func TestTheManualsWorkflowFitsTheAction(t *testing.T) {
	action := readFile(t, actionPath)
	var workflows []string
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readFile(t, "docs/rehearsing.md"), -1) {
		if strings.Contains(block[1], "uses: ./tools/pgflatline/"+filepath.Dir(actionPath)+"\n") {
			workflows = append(workflows, block[1])
		}
	}
	if len(workflows) == 0 {
		t.Fatal("the manual has no workflow that uses the action")
	}
	for _, workflow := range workflows {
		if output, passed := lintInRepository(t, workflow, action); !passed {
			t.Errorf("%s\n%s", workflow, output)
		}
	}
	withoutInputs := regexp.MustCompile(`(?m)^  (files|observed):`).ReplaceAllString(action, "  other-$1:")
	if output, passed := lintInRepository(t, workflows[0], withoutInputs); passed || !strings.Contains(output, "is not defined in action") {
		t.Errorf("an input that the action lacks: %s", output)
	}
	if output, passed := lintInRepository(t, workflows[0], strings.Replace(action, "using: composite", "using: compound", 1)); passed || !strings.Contains(output, "compound") {
		t.Errorf("a misspelt runner: %s", output)
	}
}

// stepsAsWorkflow is needed because actionlint reads steps only in a workflow.
func stepsAsWorkflow(t *testing.T, text string) string {
	t.Helper()
	type object = map[string]any
	var action struct {
		Inputs map[string]object
		Runs   struct{ Steps []object }
	}
	if err := yaml.Unmarshal([]byte(text), &action); err != nil {
		t.Fatal(err)
	}
	for _, input := range action.Inputs {
		input["type"] = "string"
	}
	for _, step := range action.Runs.Steps {
		if script, _ := step["run"].(string); strings.Contains(script, "${{") {
			t.Errorf("the step %v has an expression in its script", step["name"])
		}
	}
	workflow, err := yaml.Marshal(object{
		"on":   object{"workflow_call": object{"inputs": action.Inputs}},
		"jobs": object{"action": object{"runs-on": "ubuntu-latest", "steps": action.Runs.Steps}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return string(workflow)
}

func TestTheActionsSteps(t *testing.T) {
	action := readFile(t, actionPath)
	if output, passed := lintInRepository(t, stepsAsWorkflow(t, action), action); !passed {
		t.Error(output)
	}
	for right, wrong := range map[string]string{"inputs.rows": "inputs.rowz", "go-version-file": "go-version-fiel"} {
		broken := strings.Replace(action, right, wrong, 1)
		if output, passed := lintInRepository(t, stepsAsWorkflow(t, broken), broken); passed || !strings.Contains(output, wrong) {
			t.Errorf("%s: %s", wrong, output)
		}
	}
}

func TestTheActionBuildsFromItsOwnSource(t *testing.T) {
	var action struct {
		Runs struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	directory, err := filepath.Abs(filepath.Join("../..", filepath.Dir(actionPath)))
	if err = cmp.Or(err, yaml.Unmarshal([]byte(readFile(t, actionPath)), &action)); err != nil {
		t.Fatal(err)
	}
	temp, step := t.TempDir(), action.Runs.Steps[1]
	build := exec.CommandContext(t.Context(), "bash", "-eo", "pipefail", "-c", step.Run+"\n"+`"$RUNNER_TEMP/pgflatline" rehearse --help`)
	build.Dir, build.Env = temp, append(os.Environ(), "GITHUB_ACTION_PATH="+directory, "RUNNER_TEMP="+temp)
	for name, value := range step.Env {
		build.Env = append(build.Env, name+"="+value)
	}
	if output, err := build.CombinedOutput(); err != nil || !strings.Contains(string(output), "--max-pages") {
		t.Errorf("%v: %s", err, output)
	}
}
