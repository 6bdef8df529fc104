package sparkconnect

import (
	"context"
	"errors"
	"strconv"

	"github.com/stoker-operator/stoker/api/stoker"
	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/digest"
	"github.com/stoker-operator/stoker/internal/spark"
)

// +kubebuilder:rbac:groups=gateway.networking.k8s.io,resources=grpcroutes,verbs=get;create;patch;delete

// applyRoute writes the GRPCRoute once for each run and content. Routes are not watched, so status says what was written.
// The server runs without its route, so a refusal is only reported.
func (s *server) applyRoute(ctx context.Context) error {
	status := &s.connect.Status.Server
	route, unusable := s.plan.Route(s.connect.Name, s.routes)
	hash := ""
	if route != nil {
		if err := children.Mark(route); err != nil {
			return err
		}
		hash = digest.Of(route.Annotations[children.DigestAnnotation], strconv.Itoa(int(s.connect.Status.Run)))
	} else if unusable != nil {
		hash = digest.Of(unusable.Error())
	}
	if hash == status.RouteHash {
		return nil
	}
	var err error
	host := ""
	if route == nil {
		err = s.Children.DeleteOptional(ctx, spark.GRPCRouteKind, spark.ConnectRouteName(s.connect.Name))
	} else if err = s.Children.WriteIfStale(ctx, route); err == nil {
		host = string(route.Spec.Hostnames[0])
	}
	if err != nil && !children.Refused(err) {
		return err
	}
	if err = errors.Join(err, unusable); err != nil {
		s.Report.Warning(stoker.EventRouteFailed, "The server gets no GRPCRoute: "+err.Error())
	}
	status.RouteHost, status.RouteHash = host, hash
	return nil
}
