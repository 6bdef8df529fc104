package limits

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestCheckResources(t *testing.T) {
	for name, test := range map[string]struct {
		spec  string
		count int32
		want  []string
	}{
		"a very large job": {
			spec: `containers: [{name: a, resources: {requests: {cpu: 64, memory: 200Gi, nvidia.com/gpu: 8}}}]`, count: 5000,
		},
		"exactly the most": {
			spec: `containers: [{name: a, resources: {requests: {cpu: 100k, memory: 64Ti}}}]`, count: 16,
		},
		"CPUs that wrap around as thousandths": {
			spec: `containers: [{name: a, resources: {requests: {cpu: "18446744073708551.616"}}}]`, count: 1,
			want: []string{"resources.requests[cpu] of container a must be between 0 and 100k"},
		},
		"a limit of an init container, with no pods yet": {
			spec: `initContainers: [{name: a, resources: {limits: {example.com/x: "70368744177665"}}}]`,
			want: []string{"resources.limits[example.com/x] of container a must be between 0 and 64Ti"},
		},
		"an exponent that takes hours to compare": {
			spec: `containers: [{name: a, resources: {requests: {memory: "1e999999999"}}}]`, count: 1,
			want: []string{"resources.requests[memory] of container a must be between 0 and 64Ti"},
		},
		"the pod's own amounts": {
			spec: `{resources: {requests: {cpu: -1m}, limits: {memory: 1Ei}}, overhead: {memory: -1}}`, count: 1,
			want: []string{
				"resources.requests[cpu] must be between 0 and 100k",
				"resources.limits[memory] must be between 0 and 64Ti",
				"overhead[memory] must be between 0 and 64Ti",
			},
		},
		"a native sidecar's limit adds to the pod": {
			spec: `{containers: [{name: a, resources: {requests: {memory: 40Ti}}}],
				initContainers: [{name: b, restartPolicy: Always, resources: {limits: {memory: 40Ti}}}]}`, count: 1,
			want: []string{"one pod requests 80Ti of memory, and may request at most 64Ti"},
		},
		"a product that wraps around": {
			spec: `containers: [{name: a, resources: {requests: {memory: 64Ti}}}]`, count: 1 << 18,
			want: []string{"262144 pods request 64Ti of memory each, and together may request at most 1Pi"},
		},
		"a product of the pod's own limit": {
			spec: `resources: {limits: {cpu: 1k}}`, count: 10001,
			want: []string{"10001 pods request 1k of cpu each, and together may request at most 10M"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var spec corev1.PodSpec
			if err := yaml.UnmarshalStrict([]byte(test.spec), &spec); err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, violation := range CheckResources(&spec, test.count) {
				got = append(got, violation.String())
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
