package spark

import "github.com/stoker-operator/stoker/internal/policy"

// Source says where a value of a plan came from.
type Source struct {
	// Name is a Spark property, or a part of a pod.
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
	// From is a field of the resource or of a policy. It is empty for a value that Stoker chose.
	From string `json:"from,omitempty"`
}

// listSources covers what the policies added to the pods, and every Spark property. It may hold secrets.
func (b *builder) listSources() []Source {
	sources := b.sources
	for _, key := range sortedKeys(b.conf.values) {
		source := Source{Name: key, Value: b.conf.values[key]}
		if from := b.conf.origins[key]; from != nil {
			source.From = from.String()
		}
		sources = append(sources, source)
	}
	return sources
}

// orDefault returns the resource's own value, or else a policy's, whose use it records.
func (b *builder) orDefault(own, name string, fallback policy.Setting[string]) string {
	if own != "" || fallback.From == nil {
		return own
	}
	b.sources = append(b.sources, Source{Name: name, Value: fallback.Value, From: fallback.From.String()})
	return fallback.Value
}
