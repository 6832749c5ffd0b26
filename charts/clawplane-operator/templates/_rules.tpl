{{/*
What the operator may do where it manages instances. Kubernetes lets it grant an agent only what it holds itself,
which is why it may create self-configuration requests, and update and patch Secrets (for Tailscale's state).
*/}}
{{- define "operator.instanceRules" -}}
- apiGroups: [openclaw.rocks]
  resources: [openclawinstances]
  verbs: [get, list, watch, patch]
- apiGroups: [openclaw.rocks]
  resources: [openclawinstances/finalizers]
  verbs: [update]
- apiGroups: [openclaw.rocks]
  resources: [openclawinstances/status, openclawselfconfigs/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, update, patch]
{{- /* Pods are created only as dry runs, to learn why the cluster would refuse one. */}}
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, create, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, delete]
{{- /* Early releases of the Go operator ran an agent as a Deployment, which has to make way. */}}
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, delete]
{{- range $group, $resources := dict
  "" (list "configmaps" "persistentvolumeclaims" "serviceaccounts" "services")
  "apps" (list "statefulsets")
  "autoscaling" (list "horizontalpodautoscalers")
  "batch" (list "cronjobs")
  "gateway.networking.k8s.io" (list "httproutes")
  "monitoring.coreos.com" (list "prometheusrules" "servicemonitors")
  "networking.k8s.io" (list "ingresses" "networkpolicies")
  "openclaw.rocks" (list "openclawselfconfigs")
  "policy" (list "poddisruptionbudgets")
  "rbac.authorization.k8s.io" (list "rolebindings" "roles")
  "traefik.io" (list "middlewares")
}}
- apiGroups: [{{ quote $group }}]
  resources: [{{ join ", " $resources }}]
  verbs: [get, list, watch, create, patch, delete]
{{- end }}
{{- end }}

{{/* What it needs across the cluster, whichever namespaces it watches. */}}
{{- define "operator.clusterRules" -}}
- apiGroups: [openclaw.rocks]
  resources: [openclawclusterdefaults]
  verbs: [get, list, watch]
- apiGroups: [openclaw.rocks]
  resources: [openclawclusterdefaults/status]
  verbs: [patch]
{{- if and (include "operator.metricsPort" .) .Values.metrics.secure }}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}
{{- end }}

{{/* Kubernetes cannot limit `create` to a name. */}}
{{- define "operator.leaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [openclaw-operator.openclaw.rocks]
  verbs: [get, update]
{{- end }}

{{- define "operator.backupRules" -}}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [s3-backup-credentials]
  verbs: [get]
{{- end }}
