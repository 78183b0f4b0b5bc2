package cli

import (
	"os"
	"os/exec"
)

// programName is how a shell on this machine runs this very program: by its name if that is on the PATH.
func programName() string {
	const name = "pgflatline"
	path, err := os.Executable()
	if err != nil {
		return name
	}
	onPath, _ := exec.LookPath(name)
	found, foundErr := os.Stat(onPath)
	running, runningErr := os.Stat(path)
	if foundErr == nil && runningErr == nil && os.SameFile(found, running) {
		return name
	}
	return path
}
