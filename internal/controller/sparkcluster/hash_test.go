package sparkcluster

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	apachev1 "github.com/stoker-operator/stoker/api/apache/v1"
	"github.com/stoker-operator/stoker/internal/spark"
)

// The hashes are stored in users' clusters. If a revision changes, an upgrade replaces every pod. If the run's hash
// changes, an edit that is made during an upgrade restarts the cluster needlessly.
func TestHashesAreThoseOfTheFirstRelease(t *testing.T) {
	var resource apachev1.SparkCluster
	if err := yaml.UnmarshalStrict([]byte(`
metadata: {name: etl, namespace: etl, uid: 5d0c7e0a-52f5-4f0e-9c58-0d1f6a3b7c11, labels: {team: ads}}
spec:
  runtimeVersions: {sparkVersion: 4.1.2}
  sparkConf: {spark.master.ui.title: ETL}
  clusterTolerations: {instanceConfig: {initWorkers: 3, minWorkers: 2, maxWorkers: 4}}
  workerSpec:
    statefulSetSpec:
      template:
        spec:
          nodeSelector: {pool: spot}
          containers: [{name: worker, resources: {requests: {cpu: 2, memory: 4Gi}}, volumeMounts: [{name: data, mountPath: /data}]}]
      volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
`), &resource); err != nil {
		t.Fatal(err)
	}
	type hashes struct{ Run, Master, Worker string }
	for queued, want := range map[bool]hashes{
		false: {Run: "fb2ff0bc3d36abb9", Master: "b7824a0b759ff0b7", Worker: "61628d12021d5c90"},
		true:  {Run: "259675f2d57ce2f9", Master: "b7824a0b759ff0b7", Worker: "61628d12021d5c90"},
	} {
		c := &cluster{resource: &resource}
		plan, problems := c.Resolve(spark.Run{Queued: queued})
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		got := hashes{Run: plan.Hash.Latest(), Master: revision(&c.plan.Master.Spec.Template),
			Worker: revision(&c.plan.Worker.Spec.Template)}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("queued is %v (-want +got):\n%s", queued, diff)
		}
	}
}
