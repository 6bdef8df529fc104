package kueue

import (
	"encoding/json"
	"fmt"
	"strconv"

	"k8s.io/utils/ptr"
	kueueapi "sigs.k8s.io/kueue/apis/kueue/v1beta2"
)

const topologyAnnotationPrefix = "kueue.x-k8s.io/podset-"

var topologyLevelAnnotations = []string{
	kueueapi.PodSetRequiredTopologyAnnotation, kueueapi.PodSetPreferredTopologyAnnotation, kueueapi.PodSetUnconstrainedTopologyAnnotation,
}

// topologyLevel translates the part of a pod's topology annotations that means something for a single pod.
func topologyLevel(annotations map[string]string) *kueueapi.PodSetTopologyRequest {
	if level, set := annotations[kueueapi.PodSetRequiredTopologyAnnotation]; set {
		return &kueueapi.PodSetTopologyRequest{Required: &level}
	}
	if level, set := annotations[kueueapi.PodSetPreferredTopologyAnnotation]; set {
		return &kueueapi.PodSetTopologyRequest{Preferred: &level}
	}
	if anywhere, err := strconv.ParseBool(annotations[kueueapi.PodSetUnconstrainedTopologyAnnotation]); err == nil {
		return &kueueapi.PodSetTopologyRequest{Unconstrained: &anywhere}
	}
	return nil
}

// topologyRequest translates a pod template's topology annotations, as Kueue's own integrations do.
func topologyRequest(annotations map[string]string) (*kueueapi.PodSetTopologyRequest, error) {
	request := topologyLevel(annotations)
	switch levels := countKeys(annotations, topologyLevelAnnotations); {
	case levels > 1:
		return nil, fmt.Errorf("set only one of %v", topologyLevelAnnotations)
	case levels == 1 && request == nil:
		return nil, fmt.Errorf("%s must be true or false", kueueapi.PodSetUnconstrainedTopologyAnnotation)
	}
	if group, set := annotations[kueueapi.PodSetGroupName]; set {
		if request == nil || request.Unconstrained != nil {
			return nil, fmt.Errorf("%s needs a required or a preferred topology", kueueapi.PodSetGroupName)
		}
		request.PodSetGroupName = &group
	}
	if layers, set := annotations[kueueapi.PodSetSliceRequiredTopologyConstraintsAnnotation]; set {
		request = ptr.To(ptr.Deref(request, kueueapi.PodSetTopologyRequest{}))
		if err := json.Unmarshal([]byte(layers), &request.PodsetSliceRequiredTopologyConstraints); err != nil {
			return nil, fmt.Errorf("%s: %w", kueueapi.PodSetSliceRequiredTopologyConstraintsAnnotation, err)
		}
	}
	level, sliced := annotations[kueueapi.PodSetSliceRequiredTopologyAnnotation]
	sizeText, sized := annotations[kueueapi.PodSetSliceSizeAnnotation]
	if !sliced && !sized {
		return request, nil
	}
	size, err := strconv.ParseInt(sizeText, 10, 32)
	if !sliced || err != nil || size < 1 {
		return nil, fmt.Errorf("%s and a positive %s go together", kueueapi.PodSetSliceRequiredTopologyAnnotation,
			kueueapi.PodSetSliceSizeAnnotation)
	}
	request = ptr.To(ptr.Deref(request, kueueapi.PodSetTopologyRequest{}))
	request.PodSetSliceRequiredTopology, request.PodSetSliceSize = &level, ptr.To(int32(size))
	return request, nil
}

func countKeys(in map[string]string, keys []string) int {
	count := 0
	for _, key := range keys {
		if _, set := in[key]; set {
			count++
		}
	}
	return count
}

// firstDomain returns the node labels of an assignment's first domain: for one pod, its only one.
func firstDomain(assignment *kueueapi.TopologyAssignment) map[string]string {
	labels := map[string]string{}
	if len(assignment.Slices) == 0 {
		return labels
	}
	for i, values := range assignment.Slices[0].ValuesPerLevel {
		switch individual := values.Individual; {
		case i >= len(assignment.Levels):
		case values.Universal != nil:
			labels[assignment.Levels[i]] = *values.Universal
		case individual != nil && len(individual.Roots) > 0:
			labels[assignment.Levels[i]] = ptr.Deref(individual.Prefix, "") + individual.Roots[0] + ptr.Deref(individual.Suffix, "")
		}
	}
	return labels
}
