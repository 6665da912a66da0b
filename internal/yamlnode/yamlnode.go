// Package yamlnode reads YAML as Kubernetes' programs do, where the last of a repeated key counts.
// Decoding into a struct would refuse such a file, with errors that quote its values.
package yamlnode

import (
	"bytes"
	"fmt"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/runtimewait/runtimewait/internal/text"
)

// maxDocuments bounds the time to parse, since each document takes a parser of its own.
const maxDocuments = 256

// Parser parses files that share one size limit. An alias counts as all that it stands for,
// so the limit also bounds the time that it takes to look through them.
type Parser struct {
	// Limit is in bytes.
	Limit int
	used  int
}

// Documents returns the top node of each document that is not empty. Like kubeadm, it cuts the text at each line
// that starts with "---" and parses the parts alone, so each may start with a byte order mark. Its errors quote nothing.
func (p *Parser) Documents(data []byte) ([]*yaml.Node, error) {
	if err := p.use(len(data)); err != nil {
		return nil, err
	}
	parts := split(data)
	if len(parts) > maxDocuments {
		return nil, fmt.Errorf("it has more documents than the limit of %d", maxDocuments)
	}
	var documents []*yaml.Node
	linesBefore := 0
	for _, part := range parts {
		var document yaml.Node
		if err := yaml.Unmarshal(part, &document); err != nil {
			return nil, syntaxError(err, linesBefore)
		}
		if len(document.Content) > 0 && !IsNull(document.Content[0]) {
			shiftLines(&document, linesBefore)
			if _, err := p.measure(&document, map[*yaml.Node]int{}); err != nil {
				return nil, err
			}
			documents = append(documents, document.Content[0])
		}
		linesBefore += bytes.Count(part, []byte("\n"))
	}
	return documents, nil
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

// split starts a new part after the dashes of each separator, which a comment may follow with no space.
func split(data []byte) [][]byte {
	var parts [][]byte
	for {
		if rest, isSeparator := bytes.CutPrefix(data, []byte("---")); isSeparator {
			data = bytes.TrimLeft(rest, " \t")
		}
		end := bytes.Index(data, []byte("\n---"))
		if end < 0 {
			return append(parts, data)
		}
		parts = append(parts, data[:end+1])
		data = data[end+1:]
	}
}

func shiftLines(node *yaml.Node, by int) {
	node.Line += by
	for _, child := range node.Content {
		shiftLines(child, by)
	}
}

// problemAtLine matches the parser's errors that have a line. Their words are fixed, while the others can quote the text.
var problemAtLine = text.Pattern(`^yaml: line (\d+): (.*)`)

func syntaxError(err error, linesBefore int) error {
	match := problemAtLine().FindStringSubmatch(err.Error())
	if match == nil {
		return fmt.Errorf("line %d: the document that starts here is not valid YAML or JSON in UTF-8", linesBefore+1)
	}
	line, _ := strconv.Atoi(match[1]) // the pattern admits only digits
	return fmt.Errorf("line %d: %s", linesBefore+line, match[2])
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

// Bool returns a boolean's value. ok is false for anything else.
func Bool(node *yaml.Node) (value, ok bool) {
	// Decoding a mapping takes quadratic time, even into a bool.
	ok = Text(node) != "" && node.Decode(&value) == nil
	return value, ok
}
