package pods

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestPassingMountFailures(t *testing.T) {
	const sparksOwn = `MountVolume.SetUp failed for volume "spark-conf-volume-exec" : ` +
		`configmap "spark-exec-fe776ca2ac1e5c77-conf-map" not found`
	for _, c := range []struct {
		message string
		count   int32
		want    bool
	}{
		{sparksOwn, 1, true},
		{sparksOwn, 6, false},
		{`MountVolume.SetUp failed for volume "jobs" : failed to sync configmap cache: timed out waiting for the condition`, 1, true},
		{`MountVolume.SetUp failed for volume "jobs" : configmap "jobs" not found`, 1, false},
	} {
		if got := passing(corev1.Event{Message: c.message, Count: c.count}); got != c.want {
			t.Errorf("%s, %d times: got %t", c.message, c.count, got)
		}
	}
}
