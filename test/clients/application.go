// Package clients reads a SparkApplication the way that Airflow, Flyte and Argo CD do, so that tests
// can tell what each of them would make of a status. docs/clients.md describes the same behaviour.
//
// The readers take the JSON that the API server serves. They do not use the API's Go types, which
// cannot tell a missing key from an empty one, as some of these clients do.
package clients

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// Application holds the keys that the clients read. A nil pointer or map is a missing key.
type Application struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		SparkConf         map[string]string `json:"sparkConf"`
		DynamicAllocation *struct {
			Enabled      bool `json:"enabled"`
			MinExecutors *int `json:"minExecutors"`
			MaxExecutors *int `json:"maxExecutors"`
		} `json:"dynamicAllocation"`
		Executor struct {
			Instances *int `json:"instances"`
		} `json:"executor"`
	} `json:"spec"`
	Status *struct {
		ApplicationState *struct {
			State        *string `json:"state"`
			ErrorMessage string  `json:"errorMessage"`
		} `json:"applicationState"`
		DriverInfo struct {
			PodName string `json:"podName"`
		} `json:"driverInfo"`
		SparkApplicationID string            `json:"sparkApplicationId"`
		TerminationTime    string            `json:"terminationTime"`
		ExecutorState      map[string]string `json:"executorState"`
	} `json:"status"`
}

// Parse reads an application as the API server serves it.
func Parse(served []byte) (Application, error) {
	var app Application
	if err := json.Unmarshal(served, &app); err != nil {
		return app, fmt.Errorf("decoding a SparkApplication: %w", err)
	}
	return app, nil
}

// state returns status.applicationState.state, and whether that key is there.
func (a Application) state() (string, bool) {
	if a.Status == nil || a.Status.ApplicationState == nil || a.Status.ApplicationState.State == nil {
		return "", false
	}
	return *a.Status.ApplicationState.State, true
}

// Pods are the pods that exist in the application's namespace, by name.
type Pods map[string]*corev1.Pod

// Verdict is what a client concludes from one look at an application.
type Verdict string
