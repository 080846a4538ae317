package rules

import (
	"regexp"
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
)

// defaultContainerAnnotation names the container that `kubectl logs` shows. Istio's injector sets it too.
const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

var (
	// alwaysSidecar matches the names of containers that only ever serve another one in their pod.
	alwaysSidecar = regexp.MustCompile(`sidecar|reloader|^(istio|linkerd|queue|cloud-?sql)-proxy$|` +
		`^(daprd|vault-agent|consul-dataplane|shutdown-manager|otc-container)$`)
	// oftenSidecar matches the names of proxies, agents and shippers of logs or metrics. Each of these can also be a
	// workload of its own.
	oftenSidecar = regexp.MustCompile(`(^|-)(proxy|envoy|agent|exporter|collector|fluent-?bit|fluentd|filebeat|` +
		`promtail|vector|shipper|pgbouncer|otel)(-|$)`)
)

// sidecarDiscount is how many times another container's request a likely sidecar must ask for to be the application.
const sidecarDiscount = 4

// isSidecar reports whether a container is known not to be the application.
func (s *subject) isSidecar(c decide.Container) bool {
	isInjected := s.hasTemplate() && s.templateContainer(c.Name) == nil
	return c.Role == decide.Sidecar || isInjected || alwaysSidecar.MatchString(c.Name)
}

func (s *subject) isDefaultContainer(c decide.Container) bool {
	return s.hasTemplate() && s.workload.template.Annotations[defaultContainerAnnotation] == c.Name
}

// mainContainer guesses which of some containers runs the application. There must be at least one. The request is the
// weakest evidence, since a mesh's proxy often asks for more than a small service.
func (s *subject) mainContainer(containers []decide.Container, resource string) decide.Container {
	evidence := func(c decide.Container) []int64 {
		request, _ := c.Requests.Of(resource)
		if oftenSidecar.MatchString(c.Name) {
			request /= sidecarDiscount
		}
		return []int64{
			score(s.isDefaultContainer(c)),
			score(!s.isSidecar(c)),
			score(c.Name == s.Spec.ScaleTargetRef.Name),
			request,
		}
	}
	return slices.MaxFunc(containers, func(a, b decide.Container) int {
		return slices.Compare(evidence(a), evidence(b))
	})
}

// isSurelyMain reports whether a container is the application by more than a guess. A patch that named the wrong one
// would stop the autoscaler from following the load.
func (s *subject) isSurelyMain(main decide.Container, containers []decide.Container) bool {
	isRival := func(c decide.Container) bool { return c.Name != main.Name && !s.isSidecar(c) }
	return s.isDefaultContainer(main) || !s.isSidecar(main) && !slices.ContainsFunc(containers, isRival)
}

func score(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}
