{{- if include "operator.metricsPort" . }}
{{- $name := print (include "operator.fullname" . | trunc 55 | trimSuffix "-") "-metrics" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "operator.labels" . | nindent 4 }}
  {{- with .Values.metrics.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector: {{- include "operator.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.metrics.service.port }}, targetPort: metrics, protocol: TCP}
{{- $monitor := .Values.metrics.serviceMonitor }}
{{- if $monitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge dict ($monitor.labels | default dict) (include "operator.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "operator.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      path: /metrics
      {{- /* Without this, `instance` and `namespace` would name the operator's pod and not the agent. */}}
      honorLabels: true
      {{- with $monitor.interval }}
      interval: {{ quote . }}
      {{- end }}
      {{- with $monitor.scrapeTimeout }}
      scrapeTimeout: {{ quote . }}
      {{- end }}
      {{- if .Values.metrics.secure }}
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- /* The operator signs its own certificate at each start. */}}
      tlsConfig: {insecureSkipVerify: true}
      {{- end }}
{{- end }}
{{- end }}
