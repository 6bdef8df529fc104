package harness

import "github.com/stoker-operator/stoker/test/model"

// Ending is how a container ended.
type Ending = model.Ending

// The rules of package model that specs assert with.
var (
	Admitted       = model.Admitted
	Gated          = model.Gated
	HoldsQuota     = model.HoldsQuota
	Requests       = model.Requests
	SparkContainer = model.SparkContainer
	Stopped        = model.Stopped
)
