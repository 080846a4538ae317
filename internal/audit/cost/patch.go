package cost

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsapply "k8s.io/client-go/applyconfigurations/apps/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/manifest"
	"github.com/bellows-autoscaler/bellows/internal/quantity"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// patch returns the documents of the objects that a candidate changes. The workload comes first: smaller requests
// under the old target add pods for a moment, while the other order would remove some.
func (q *inquiry) patch(c *candidate) (string, error) {
	var documents []string
	if len(c.requests) > 0 {
		document, err := q.workloadDocument(c.requests)
		if err != nil {
			return "", err
		}
		documents = append(documents, string(document))
	}
	if q.changesScaler(c) {
		document, err := scalerDocument(c.scaler)
		if err != nil {
			return "", err
		}
		documents = append(documents, string(document))
	}
	return strings.Join(documents, "---\n"), nil
}

// scalerDocument has the whole spec, since the list of metrics can only be replaced as a whole anyway.
func scalerDocument(scaler *autoscaler.Object) ([]byte, error) {
	document := struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta       `json:"metadata"`
		Spec     v1alpha1.AutoscalerSpec `json:"spec"`
	}{scaler.TypeMeta, metadataOf(patchedObject(scaler)), scalerSpec(scaler)}
	if patchedObject(scaler).IsHPA() {
		document.TypeMeta = metav1.TypeMeta{APIVersion: manifest.V2, Kind: autoscaler.KindHPA}
	}
	return yaml.Marshal(document)
}

// patchedObject returns the object that holds an autoscaler's settings. With an hpaRef, that is the HPA.
func patchedObject(scaler *autoscaler.Object) *autoscaler.Object {
	return cmp.Or(scaler.Followed, scaler)
}

// scalerSpec returns the spec that the patched object gets.
func scalerSpec(scaler *autoscaler.Object) v1alpha1.AutoscalerSpec {
	spec := scaler.Spec
	if patchedObject(scaler).IsHPA() {
		spec = autoscaler.WithHPASpec(v1alpha1.AutoscalerSpec{}, new(autoscaler.HPASpec(&scaler.Spec)))
	}
	if scaler.Followed != nil {
		// The HPA's behavior is what parks it.
		spec.Behavior = nil
	}
	return spec
}

// metadataOf keeps the labels and the annotations. If an object came from a client-side `kubectl apply`, kubectl hands
// those fields to the first server-side one, which then removes all that it leaves out.
func metadataOf(scaler *autoscaler.Object) metav1.ObjectMeta {
	annotations := maps.Clone(scaler.Annotations)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	delete(annotations, v1alpha1.ParkedAnnotation)
	return metav1.ObjectMeta{
		Namespace: scaler.Namespace, Name: scaler.Name, Labels: scaler.Labels, Annotations: annotations,
	}
}

// workloadDocument has every container's requests, so that it removes none that an earlier patch has set.
func (q *inquiry) workloadDocument(changes []smallerRequest) ([]byte, error) {
	pod := coreapply.PodSpec()
	for _, c := range q.template.Spec.Containers {
		requests := corev1.ResourceList{}
		maps.Copy(requests, c.Resources.Requests)
		for _, change := range changes {
			if change.container == c.Name {
				amount := quantity.FromMilli(change.to, change.resource == decide.Memory)
				requests[corev1.ResourceName(change.resource)] = *amount
			}
		}
		if len(requests) > 0 {
			pod.WithContainers(coreapply.Container().WithName(c.Name).
				WithResources(coreapply.ResourceRequirements().WithRequests(requests)))
		}
	}
	// A StatefulSet has its template in the same place.
	return yaml.Marshal(appsapply.Deployment(q.target.Name, q.target.Namespace).WithKind(q.target.Kind.Kind).
		WithSpec(appsapply.DeploymentSpec().WithTemplate(coreapply.PodTemplateSpec().WithSpec(pod))))
}

// PatchFile returns the name and the content of the file for a workload's recommendation.
func (w *Workload) PatchFile() (name string, content []byte) {
	r := w.Recommendation
	lines := []string{w.Ref() + ": " + r.Summary, "It saves " + money(w.MonthlySaving) + " a month."}
	lines = append(lines, strings.SplitAfter(r.Risk, ". ")...)
	lines = append(lines, "To apply it, run this in its folder:")
	for _, line := range lines {
		content = fmt.Appendf(content, "# %s\n", strings.TrimSpace(text.Line(line, 1000)))
	}
	for _, command := range r.Commands {
		content = fmt.Appendf(content, "#   %s\n", command)
	}
	return w.patchFileName(), append(content, r.Patch...)
}

// patchFileName is unique, since no object's name has an underscore, and plain, since none has a slash.
func (w *Workload) patchFileName() string {
	return fmt.Sprintf("%s_%s_%s.yaml", w.Namespace, strings.ToLower(w.Kind), w.Name)
}
