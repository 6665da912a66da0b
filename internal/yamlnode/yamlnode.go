// Package yamlnode reads YAML as Kubernetes' programs do, where the last of a repeated key counts.
// Decoding into a struct would refuse such a file, with errors that quote its values.
package yamlnode

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Parser parses files that share one size limit. An alias counts as all that it stands for,
// so the limit also bounds the time that it takes to look through them.
type Parser struct {
	// Limit is in bytes.
	Limit int
	used  int
}

// kubeadm cuts a file at each "---" and parses the parts alone, so it accepts two things that YAML does not:
// a byte order mark at the start of any document, and a comment straight after the dashes.
var asOneStream = strings.NewReplacer("\n\ufeff", "\n", "\n---#", "\n--- #")

// Documents returns the top node of each document that is not empty. Its errors quote nothing.
func (p *Parser) Documents(data []byte) ([]*yaml.Node, error) {
	if err := p.use(len(data)); err != nil {
		return nil, err
	}
	stream := strings.TrimPrefix(asOneStream.Replace("\n"+string(data)), "\n")
	decoder := yaml.NewDecoder(strings.NewReader(stream))
	anchors := map[*yaml.Node]int{}
	var documents []*yaml.Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil && strings.HasPrefix(err.Error(), "yaml: line "): // these have fixed words, while the others can quote the text
			return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
		case err != nil:
			return nil, fmt.Errorf("document %d is not valid YAML or JSON in UTF-8", len(documents)+1)
		}
		if _, err := p.measure(&document, anchors); err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && !IsNull(document.Content[0]) {
			documents = append(documents, document.Content[0])
		}
	}
}

func (p *Parser) use(size int) error {
	p.used += size
	if p.used > p.Limit {
		return fmt.Errorf("the YAML, with its aliases written out, is larger than the limit of %d KiB", p.Limit>>10)
	}
	return nil
}

// measure returns a node's size, and counts each alias in it against the limit. anchors has the sizes of those that have ended.
func (p *Parser) measure(node *yaml.Node, anchors map[*yaml.Node]int) (int, error) {
	if node.Alias != nil {
		size, hasEnded := anchors[node.Alias]
		if !hasEnded {
			return 0, fmt.Errorf("line %d: an anchor contains itself", node.Line)
		}
		return size, p.use(size)
	}
	size := 1 + len(node.Value)
	for _, child := range node.Content {
		childSize, err := p.measure(child, anchors)
		if err != nil {
			return 0, err
		}
		size += childSize
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size, nil
}

// IsNull reports whether a value is absent, empty or null.
func IsNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// Resolve returns the node that an alias stands for. It returns any other node unchanged.
func Resolve(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		return node.Alias
	}
	return node
}

// Get follows a path of keys through mappings. It returns a null node if a key is missing.
func Get(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		node = Fields(node)[key]
		if node == nil {
			return &yaml.Node{}
		}
	}
	return node
}

// Fields returns a mapping's values by key, with those that "<<" merges in. Any other node has none.
func Fields(mapping *yaml.Node) map[string]*yaml.Node {
	fields := map[string]*yaml.Node{}
	addMissingFields(fields, mapping)
	return fields
}

// addMissingFields reads from the last key to the first.
func addMissingFields(fields map[string]*yaml.Node, mapping *yaml.Node) {
	mapping = Resolve(mapping)
	if mapping.Kind != yaml.MappingNode {
		return
	}
	for i := len(mapping.Content) - 2; i >= 0; i -= 2 {
		key, value := Resolve(mapping.Content[i]), Resolve(mapping.Content[i+1])
		switch {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			for _, merged := range value.Content {
				addMissingFields(fields, merged)
			}
		case key.ShortTag() == "!!merge":
			addMissingFields(fields, value)
		case fields[key.Value] == nil:
			fields[key.Value] = value
		}
	}
}

// Text returns a scalar's text. It returns "" for null, a mapping or a list.
func Text(node *yaml.Node) string {
	if IsNull(node) {
		return ""
	}
	return node.Value
}
