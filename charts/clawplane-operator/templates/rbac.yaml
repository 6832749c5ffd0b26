{{- /* A role and its binding to the operator, from: the root, a name, a rules template, and a namespace or "". */}}
{{- define "operator.grant" }}
{{- $root := index . 0 }}
{{- $role := print (include "operator.fullname" $root) "-" (index . 1) "-role" }}
{{- $namespace := index . 3 }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $role }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "operator.labels" $root | nindent 4 }}
rules: {{- include (index . 2) $root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $role }}binding
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "operator.labels" $root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ include "operator.account" $root | quote }}
    namespace: {{ quote $root.Release.Namespace }}
{{- end }}

{{- if .Values.rbac.create }}
{{- include "operator.grant" (list $ "cluster" "operator.clusterRules" "") }}
{{- with include "operator.namespaces" . }}
{{- range splitList "," . }}
{{- include "operator.grant" (list $ "manager" "operator.instanceRules" .) }}
{{- end }}
{{- include "operator.grant" (list $ "backup-credentials" "operator.backupRules" $.Release.Namespace) }}
{{- else }}
{{- include "operator.grant" (list $ "manager" "operator.instanceRules" "") }}
{{- end }}
{{- if .Values.leaderElection.enabled }}
{{- include "operator.grant" (list $ "leader-election" "operator.leaseRules" .Release.Namespace) }}
{{- end }}
{{- end }}
