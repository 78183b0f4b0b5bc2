package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"go.yaml.in/yaml/v3"
)

func readFile(path, what string, maxBytes int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the %s: %w", what, err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(maxBytes)+1))
	if err != nil {
		return nil, fmt.Errorf("reading the %s: %w", what, err)
	}
	if len(content) > maxBytes {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", path, maxBytes>>20)
	}
	return content, nil
}

// onlyDocument returns the top node of a file that lists items, or nil if the file is empty.
func onlyDocument(content []byte, items string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	var root, second yaml.Node
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, syntaxError(err)
	}
	switch err := decoder.Decode(&second); {
	case errors.Is(err, io.EOF):
	case err != nil:
		return nil, syntaxError(err)
	case !isNull(second.Content[0]):
		return nil, errorAt(&second, "a second YAML document: put all %s in one", items)
	}
	return root.Content[0], nil
}
