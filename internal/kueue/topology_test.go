package kueue

import (
	"testing"

	. "github.com/onsi/gomega"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

func TestTopologyRequest(t *testing.T) {
	const (
		required, preferred = kueueapi.PodSetRequiredTopologyAnnotation, kueueapi.PodSetPreferredTopologyAnnotation
		anywhere, group     = kueueapi.PodSetUnconstrainedTopologyAnnotation, kueueapi.PodSetGroupName
		slice, size         = kueueapi.PodSetSliceRequiredTopologyAnnotation, kueueapi.PodSetSliceSizeAnnotation
		layers              = kueueapi.PodSetSliceRequiredTopologyConstraintsAnnotation
	)
	type annotations = map[string]string
	type request = kueueapi.PodSetTopologyRequest
	for name, c := range map[string]struct {
		annotations annotations
		want        *request
		blamed      string
	}{
		"none":          {},
		"required":      {annotations{required: "rack"}, &request{Required: new("rack")}, ""},
		"unconstrained": {annotations{anywhere: "true"}, &request{Unconstrained: new(true)}, ""},
		"group":         {annotations{preferred: "rack", group: "g"}, &request{Preferred: new("rack"), PodSetGroupName: new("g")}, ""},
		"slices": {annotations{slice: "rack", size: "2"},
			&request{PodSetSliceRequiredTopology: new("rack"), PodSetSliceSize: new(int32(2))}, ""},
		"layers": {annotations{layers: `[{"topology":"rack","size":2}]`},
			&request{PodsetSliceRequiredTopologyConstraints: []kueueapi.PodsetSliceRequiredTopologyConstraint{{Topology: "rack", Size: 2}}},
			""},
		"two levels":           {annotations{required: "rack", preferred: "host"}, nil, preferred},
		"no boolean":           {annotations{anywhere: "yes"}, nil, anywhere},
		"group with no level":  {annotations{group: "g"}, nil, group},
		"slices with no size":  {annotations{slice: "rack"}, nil, size},
		"size with no slices":  {annotations{size: "2"}, nil, slice},
		"empty slices":         {annotations{slice: "rack", size: "0"}, nil, size},
		"layers that are text": {annotations{layers: "rack"}, nil, layers},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			got, err := topologyRequest(c.annotations)
			if c.blamed != "" {
				g.Expect(err).To(MatchError(ContainSubstring(c.blamed)))
				return
			}
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(got).To(Equal(c.want))
		})
	}
}

func TestFirstDomain(t *testing.T) {
	NewWithT(t).Expect(firstDomain(&kueueapi.TopologyAssignment{
		Levels: []string{"block", "rack"},
		Slices: []kueueapi.TopologyAssignmentSlice{{ValuesPerLevel: []kueueapi.TopologyAssignmentSliceLevelValues{
			{Universal: new("b1")},
			{Individual: &kueueapi.TopologyAssignmentSliceLevelIndividualValues{Prefix: new("rack-"), Roots: []string{"7"},
				Suffix: new("-eu")}},
		}}},
	})).To(Equal(map[string]string{"block": "b1", "rack": "rack-7-eu"}))
}
