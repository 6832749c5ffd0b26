{{- if and .Values.rbac.create .Values.rbac.aggregateToDefaultRoles }}
{{- range list "admin" "edit" "view" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "operator.fullname" $ }}-aggregate-to-{{ . }}
  labels:
    {{- include "operator.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
rules:
  - apiGroups: [openclaw.rocks]
    resources: [openclawinstances, openclawselfconfigs]
    verbs: [get, list, watch{{ if ne . "view" }}, create, update, patch, delete{{ end }}]
{{- end }}
{{- end }}
{{- if and .Values.rbac.create (include "operator.metricsPort" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "operator.fullname" . }}-metrics-reader
  labels: {{- include "operator.labels" . | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- end }}
