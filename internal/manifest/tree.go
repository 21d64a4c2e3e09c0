package manifest

import (
	"iter"

	"go.yaml.in/yaml/v4"

	"github.com/qualify/qualify/internal/plain"
)

// A bulk measures a node as if its aliases were written out.
type bulk struct{ values, bytes, depth int }

func (b *bulk) add(other bulk, times int) {
	b.values += other.values * times
	b.bytes += other.bytes * times
	b.depth = max(b.depth, other.depth)
}

func (b bulk) excessive() bool { return b.values > maxAddedValues || b.bytes > maxAddedBytes }

// A flattener replaces aliases and merge keys by what they stand for. Nodes are shared, never copied.
type flattener struct {
	*loader
	anchors map[*yaml.Node]bulk
	added   bulk
}

// flatten reports whether the tree is within the limits, and so safe to walk.
func (l *loader) flatten() bool {
	f := flattener{loader: l, anchors: map[*yaml.Node]bulk{}}
	if _, ok := f.walk(l.root); !ok {
		return false
	}
	if defaults, checks := member(l.root, "defaults"), member(l.root, "checks"); defaults != nil && checks != nil {
		size, _ := f.walk(defaults)
		if f.added.add(size, len(checks.Content)); f.added.excessive() {
			l.faultOn(defaults, nil, "%v", errGrowth)
			return false
		}
	}
	return true
}

func (f *flattener) walk(n *yaml.Node) (size bulk, ok bool) {
	if n.Kind == yaml.AliasNode {
		size, ok = f.anchors[n.Alias]
		if !ok {
			f.faultOn(n, nil, "the alias *%s stands inside its own anchor", plain.Shorten(n.Value))
		} else if f.added.add(size, 1); f.added.excessive() {
			f.faultOn(n, nil, "%v", errGrowth)
			ok = false
		}
		return size, ok
	}
	if n.Kind == yaml.MappingNode && len(n.Content)/2 > maxSiblings {
		f.faultOn(n, nil, "has more keys than the limit of %d", maxSiblings)
		return size, false
	}
	size = bulk{values: 1, bytes: len(n.Value)}
	for i, child := range n.Content {
		part, ok := f.walk(child)
		if !ok {
			return size, false
		}
		size.add(part, 1)
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
	}
	if n.Kind != yaml.ScalarNode {
		if size.depth++; size.depth > MaxDepth {
			f.faultOn(n, nil, "%v", errTooDeep)
			return size, false
		}
	}
	if n.Kind == yaml.MappingNode && member(n, "<<") != nil {
		f.merge(n)
	}
	if n.Anchor != "" {
		f.anchors[n] = size
	}
	return size, true
}

// merge applies "<<": the mapping's own keys win, then those of the first mapping merged.
func (f *flattener) merge(n *yaml.Node) {
	var content, merged []*yaml.Node
	taken := map[string]bool{}
	for key, value := range members(n) {
		switch {
		case key.Tag != "!!merge":
			content, taken[key.Value] = append(content, key, value), true
		case merged != nil:
			f.faultOn(key, nil, `"<<" is given twice; merge several mappings with <<: [*a, *b]`)
		case value.Kind == yaml.SequenceNode:
			merged = value.Content
		default:
			merged = []*yaml.Node{value}
		}
	}
	for _, from := range merged {
		if from.Kind != yaml.MappingNode {
			f.faultOn(from, nil, `"<<" merges mappings, not %s`, describe(from))
		}
		start := len(content)
		for key, value := range members(from) {
			if !taken[key.Value] {
				content = append(content, key, value)
			}
		}
		// Marked only now, so that a key given twice in the merged mapping is still found.
		for i := start; i < len(content); i += 2 {
			taken[content[i].Value] = true
		}
	}
	n.Content = content
}

// members yields the keys and values of a mapping, and nothing for another node.
func members(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

func member(n *yaml.Node, name string) *yaml.Node {
	for key, value := range members(n) {
		if key.Value == name {
			return value
		}
	}
	return nil
}

func describe(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case n.Kind == yaml.MappingNode:
		return "a mapping"
	case n.Tag == "!!null":
		return "null"
	case n.Tag == "!!str":
		return "the text " + quote(n.Value)
	}
	return plain.Shorten(n.Value)
}
