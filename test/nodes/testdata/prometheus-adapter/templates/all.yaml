apiVersion: v1
kind: ServiceAccount
metadata: {name: prometheus-adapter}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: prometheus-adapter}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: prometheus-adapter, namespace: {{ .Release.Namespace }}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prometheus-adapter}
data:
  config.yaml: {{ dict "externalRules" .Values.rules.external | toYaml | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: prometheus-adapter}
spec:
  selector: {matchLabels: {app: prometheus-adapter}}
  template:
    metadata: {labels: {app: prometheus-adapter}}
    spec:
      serviceAccountName: prometheus-adapter
      hostAliases: {{ toJson .Values.hostAliases }}
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: adapter
        image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
        command: [/bellows-adapter]
        args:
        - --secure-port=6443
        - --cert-dir=/tmp/cert
        - --prometheus-url={{ .Values.prometheus.url }}:{{ .Values.prometheus.port }}
        - --metrics-relist-interval={{ .Values.metricsRelistInterval }}
        - --config=/etc/adapter/config.yaml
        readinessProbe: {httpGet: {path: /readyz, port: 6443, scheme: HTTPS}, periodSeconds: 2}
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        volumeMounts: [{name: config, mountPath: /etc/adapter}, {name: tmp, mountPath: /tmp}]
      volumes: [{name: config, configMap: {name: prometheus-adapter}}, {name: tmp, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata: {name: prometheus-adapter}
spec: {selector: {app: prometheus-adapter}, ports: [{port: 443, targetPort: 6443}]}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.external.metrics.k8s.io}
spec:
  group: external.metrics.k8s.io
  version: v1beta1
  service: {namespace: {{ .Release.Namespace }}, name: prometheus-adapter}
  insecureSkipTLSVerify: true
  groupPriorityMinimum: 100
  versionPriority: 100
