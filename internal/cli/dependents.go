package cli

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stoker-operator/stoker/api/v1beta2"
	"github.com/stoker-operator/stoker/internal/manifest"
)

// dependentsTimeout bounds the requests that Ctrl-C must not cut short, since that would leave objects without an owner.
const dependentsTimeout = time.Minute

// storeWithDependents stores the job and the objects that the garbage collector is to remove with it.
// They are applied before the job, so that its driver never misses them, and get their owner once that has a UID.
func (s submission) storeWithDependents(ctx context.Context, dependents []manifest.Document) (*unstructured.Unstructured, string, error) {
	for _, document := range dependents {
		if err := s.applyOne(ctx, client.NewDryRunClient(s.cluster), document); err != nil {
			return nil, "", err
		}
	}
	if len(dependents) > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), dependentsTimeout)
		defer cancel()
	}
	for i := range dependents {
		if err := s.apply(ctx, dependents[i:i+1]); err != nil {
			s.cleanUp(ctx, dependents[:i])
			return nil, "", err
		}
	}
	stored, did, err := s.store(ctx, s.cluster)
	if err != nil {
		s.cleanUp(ctx, dependents)
		return nil, "", refusal(s.job, err)
	}
	s.adopt(ctx, stored, dependents)
	return stored, did, nil
}

// adopt only warns of a failure, because the job is already on its way.
func (s submission) adopt(ctx context.Context, app client.Object, dependents []manifest.Document) {
	kind := v1beta2.SparkApplicationKind
	owner := metav1.OwnerReference{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: app.GetName(), UID: app.GetUID()}
	for _, document := range dependents {
		if err := s.applyOne(ctx, s.cluster, document, owner); err != nil {
			s.progress.warn(fmt.Sprintf("%s will not be removed with the job: %v", kindAndName(document), err))
		}
	}
}

// cleanUp follows a submission that failed halfway. An application that exists all the same keeps its dependents.
func (s submission) cleanUp(ctx context.Context, dependents []manifest.Document) {
	if len(dependents) == 0 {
		return
	}
	var err error
	if s.job.GetName() != "" {
		app := &v1beta2.SparkApplication{}
		if err = s.Get(ctx, client.ObjectKeyFromObject(s.job), app); err == nil {
			s.adopt(ctx, app, dependents)
			return
		}
	}
	gone := err == nil || apierrors.IsNotFound(err)
	for _, document := range dependents {
		if gone {
			object := withoutServerFields(document.Unstructured)
			object.SetNamespace(s.namespace)
			err = client.IgnoreNotFound(s.Delete(ctx, object))
		}
		if err != nil {
			s.progress.warn(fmt.Sprintf("%s may be left behind: %v", kindAndName(document), err))
		}
	}
}
