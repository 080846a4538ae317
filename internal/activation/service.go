package activation

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
)

// maxPorts keeps one Service from taking a large part of the activator's.
const maxPorts = 32

// trimService keeps a Service's identity and spec.
func trimService(s *corev1.Service) *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name, UID: s.UID}, Spec: s.Spec}
}

// CheckService says why an added endpoint could not hold all of a Service's
// connections, or returns nil.
func CheckService(s *corev1.Service, spec *v1alpha1.Activation) error {
	switch {
	case s == nil:
		return errors.New("does not exist: check activation.service")
	case s.Spec.Type == corev1.ServiceTypeExternalName, len(s.Spec.Selector) == 0:
		return errors.New("has no selector: name the one that selects the workload's pods")
	case s.Spec.ClusterIP == corev1.ClusterIPNone:
		return errors.New("is headless, so its clients dial the pods' own ports: name one with a cluster IP")
	case s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal, ptr.Deref(s.Spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal:
		return errors.New("has a Local traffic policy, which would pass the activator over: set it to Cluster")
	case slices.ContainsFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return p.Protocol != corev1.ProtocolTCP && p.Protocol != "" }):
		return errors.New("has a port that is not TCP, which cannot be held: move it to another Service")
	case len(s.Spec.Ports) > maxPorts:
		return fmt.Errorf("has more than %d ports: split it", maxPorts)
	}
	_, err := httpPorts(s, spec)
	return err
}

// httpPorts returns the health check paths of each HTTP port, by its name.
func httpPorts(s *corev1.Service, spec *v1alpha1.Activation) (map[string][]string, error) {
	paths := map[string][]string{}
	for _, declared := range spec.HTTP {
		wanted := declared.Port.String()
		i := slices.IndexFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == wanted || strconv.Itoa(int(p.Port)) == wanted })
		if i < 0 {
			return nil, fmt.Errorf("has no port %s: check activation.http", wanted)
		}
		paths[s.Spec.Ports[i].Name] = append([]string{}, declared.HealthCheckPaths...)
	}
	return paths, nil
}
