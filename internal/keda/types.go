// Package keda converts KEDA's ScaledObjects into Autoscalers, and into the connections that those need. It follows
// KEDA's documentation, and does no I/O.
//
// No result holds a password. A trigger's values reach a connection only through the methods in server.go, and a Note
// quotes no value that may be a credential.
package keda

import (
	"cmp"
	"encoding/json"
	"errors"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The API groups of KEDA 2 and of KEDA 1, and their only version.
const (
	Group       = "keda.sh"
	LegacyGroup = "keda.k8s.io"
	Version     = "v1alpha1"
)

// KEDA's kinds.
const (
	KindScaledObject                 = "ScaledObject"
	KindScaledJob                    = "ScaledJob"
	KindTriggerAuthentication        = "TriggerAuthentication"
	KindClusterTriggerAuthentication = "ClusterTriggerAuthentication"
)

// The annotations of a ScaledObject that change how it scales.
const (
	PausedAnnotation          = "autoscaling.keda.sh/paused"
	PausedReplicasAnnotation  = "autoscaling.keda.sh/paused-replicas"
	PausedScaleInAnnotation   = "autoscaling.keda.sh/paused-scale-in"
	PausedScaleOutAnnotation  = "autoscaling.keda.sh/paused-scale-out"
	ForceActivationAnnotation = "autoscaling.keda.sh/force-activation"
)

// NameLabel is the label by which KEDA ties an HPA to its ScaledObject.
const NameLabel = "scaledobject.keda.sh/name"

// ScaledObject is KEDA's autoscaler.
type ScaledObject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

// Spec is a ScaledObject's spec. Its periods are in seconds. It also has the fields that a conversion never reads,
// because `bellows lint` reports any field that is not here as unknown.
type Spec struct {
	ScaleTargetRef        ScaleTarget `json:"scaleTargetRef"`
	PollingInterval       *int32      `json:"pollingInterval,omitempty"`
	CooldownPeriod        *int32      `json:"cooldownPeriod,omitempty"`
	InitialCooldownPeriod *int32      `json:"initialCooldownPeriod,omitempty"`
	IdleReplicaCount      *int32      `json:"idleReplicaCount,omitempty"`
	MinReplicaCount       *int32      `json:"minReplicaCount,omitempty"`
	MaxReplicaCount       *int32      `json:"maxReplicaCount,omitempty"`
	Fallback              *Fallback   `json:"fallback,omitempty"`
	Advanced              Advanced    `json:"advanced,omitzero"`
	Triggers              []Trigger   `json:"triggers"`

	// ScaleType and JobTargetRef are KEDA 1's way to run Jobs.
	ScaleType    string          `json:"scaleType,omitempty"`
	JobTargetRef json.RawMessage `json:"jobTargetRef,omitempty"`
}

// ScaleTarget names the workload.
type ScaleTarget struct {
	APIVersion             string `json:"apiVersion,omitempty"`
	Kind                   string `json:"kind,omitempty"`
	Name                   string `json:"name,omitempty"`
	EnvSourceContainerName string `json:"envSourceContainerName,omitempty"`

	// DeploymentName and ContainerName are KEDA 1's.
	DeploymentName string `json:"deploymentName,omitempty"`
	ContainerName  string `json:"containerName,omitempty"`
}

// Reference returns the workload, with KEDA's defaults.
func (t ScaleTarget) Reference() autoscalingv2.CrossVersionObjectReference {
	return autoscalingv2.CrossVersionObjectReference{
		APIVersion: cmp.Or(t.APIVersion, "apps/v1"),
		Kind:       cmp.Or(t.Kind, "Deployment"),
		Name:       cmp.Or(t.Name, t.DeploymentName),
	}
}

// Fallback says what a failing trigger asks for.
type Fallback struct {
	FailureThreshold int32  `json:"failureThreshold"`
	Replicas         int32  `json:"replicas"`
	Behavior         string `json:"behavior,omitempty"`
}

// Advanced holds a ScaledObject's rarer settings.
type Advanced struct {
	RestoreToOriginalReplicaCount bool             `json:"restoreToOriginalReplicaCount,omitempty"`
	HPA                           HPAConfig        `json:"horizontalPodAutoscalerConfig,omitzero"`
	ScalingModifiers              ScalingModifiers `json:"scalingModifiers,omitzero"`
}

// HPAConfig holds the settings of the HPA that KEDA makes.
type HPAConfig struct {
	Name     string                                         `json:"name,omitempty"`
	Behavior *autoscalingv2.HorizontalPodAutoscalerBehavior `json:"behavior,omitempty"`
}

// ScalingModifiers replace the triggers by a formula of them.
type ScalingModifiers struct {
	Formula          Text   `json:"formula,omitempty"`
	Target           Text   `json:"target,omitempty"`
	ActivationTarget Text   `json:"activationTarget,omitempty"`
	MetricType       string `json:"metricType,omitempty"`
}

// Trigger is one source of a ScaledObject.
type Trigger struct {
	Type              string             `json:"type"`
	Name              string             `json:"name,omitempty"`
	MetricType        string             `json:"metricType,omitempty"`
	UseCachedMetrics  bool               `json:"useCachedMetrics,omitempty"`
	Metadata          map[string]Text    `json:"metadata"`
	AuthenticationRef *AuthenticationRef `json:"authenticationRef,omitempty"`
}

// Text is a string that also decodes from a number or a boolean, as it is written when its quotes are forgotten.
type Text string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '{', '[':
		return errors.New("a trigger's metadata holds only text")
	case '"', 'n':
		return json.Unmarshal(data, (*string)(t))
	}
	*t = Text(data)
	return nil
}

// AuthenticationRef names a TriggerAuthentication in the ScaledObject's namespace, or a ClusterTriggerAuthentication.
type AuthenticationRef struct {
	Name string `json:"name"`
	Kind string `json:"kind,omitempty"`
}

// Status is what KEDA reports. Only the fields that Bellows reads are here.
type Status struct {
	HPAName        string       `json:"hpaName,omitempty"`
	LastActiveTime *metav1.Time `json:"lastActiveTime,omitempty"`
	Conditions     []Condition  `json:"conditions,omitempty"`
}

// Condition is one of Ready, Active, Fallback and Paused.
type Condition struct {
	Type    string                 `json:"type"`
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason,omitempty"`
	Message string                 `json:"message,omitempty"`
}

// Ref returns the name that kubectl takes, such as scaledobject/jobs.
func (o *ScaledObject) Ref() string { return "scaledobject/" + o.Name }

// HPAName returns the name of the HPA that KEDA makes for the object.
func (o *ScaledObject) HPAName() string {
	return cmp.Or(o.Status.HPAName, o.Spec.Advanced.HPA.Name, "keda-hpa-"+o.Name)
}

// Condition returns the condition of a type, which is empty if there is none.
func (o *ScaledObject) Condition(conditionType string) Condition {
	for _, c := range o.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return Condition{}
}

func (o *ScaledObject) isLegacy() bool {
	return schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).Group == LegacyGroup
}

// TriggerAuthentication says where KEDA finds some of a trigger's parameters. A ClusterTriggerAuthentication has the
// same fields.
type TriggerAuthentication struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              AuthenticationSpec `json:"spec"`
}

// AuthenticationSpec lists the parameters, by where they are kept.
type AuthenticationSpec struct {
	PodIdentity              PodIdentity `json:"podIdentity,omitzero"`
	SecretTargetRef          []Parameter `json:"secretTargetRef,omitempty"`
	ConfigMapTargetRef       []Parameter `json:"configMapTargetRef,omitempty"`
	Env                      []Parameter `json:"env,omitempty"`
	BoundServiceAccountToken []Parameter `json:"boundServiceAccountToken,omitempty"`
	HashiCorpVault           SecretStore `json:"hashiCorpVault,omitzero"`
	AzureKeyVault            SecretStore `json:"azureKeyVault,omitzero"`
	AWSSecretManager         SecretStore `json:"awsSecretManager,omitzero"`
	GCPSecretManager         SecretStore `json:"gcpSecretManager,omitzero"`
	// FilePath is a list of parameters, or the name of one file that holds them all.
	FilePath json.RawMessage `json:"filePath,omitempty"`
	OAuth2   json.RawMessage `json:"oauth2,omitempty"`
}

// Parameter says where one parameter is kept.
type Parameter struct {
	Parameter string `json:"parameter"`
	Name      string `json:"name,omitempty"`
	Key       string `json:"key,omitempty"`
}

// SecretStore is a store outside the cluster. Its address and its login are not decoded.
type SecretStore struct {
	Secrets []Parameter `json:"secrets,omitempty"`
}

// PodIdentity is a cloud identity.
type PodIdentity struct {
	Provider              string `json:"provider,omitempty"`
	RoleARN               string `json:"roleArn,omitempty"`
	IdentityOwner         string `json:"identityOwner,omitempty"`
	IdentityID            string `json:"identityId,omitempty"`
	IdentityTenantID      string `json:"identityTenantId,omitempty"`
	IdentityAuthorityHost string `json:"identityAuthorityHost,omitempty"`
}
