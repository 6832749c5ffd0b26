{{/* Names and selectors must come out as in the Go operator's chart, or its releases could not upgrade in place. */}}
{{- define "operator.name" -}}
{{ .Values.nameOverride | default "openclaw-operator" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "operator.fullname" -}}
{{- $name := .Values.nameOverride | default "openclaw-operator" -}}
{{- $derived := contains $name .Release.Name | ternary .Release.Name (print .Release.Name "-" $name) -}}
{{ .Values.fullnameOverride | default $derived | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "operator.selector" -}}
app.kubernetes.io/name: {{ include "operator.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
control-plane: controller-manager
{{- end }}

{{- define "operator.labels" -}}
{{ include "operator.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ print .Chart.Name "-" .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "operator.account" -}}
{{ .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "operator.fullname" .) "default") }}
{{- end }}

{{/* The watched namespaces with commas between them, or nothing for all. */}}
{{- define "operator.namespaces" -}}
{{- $namespaces := .Values.watchNamespaces | default list -}}
{{- if not (kindIs "slice" $namespaces) -}}
{{- fail "watchNamespaces must be a list, as in --set 'watchNamespaces={team-a,team-b}'." -}}
{{- end -}}
{{ $namespaces | compact | uniq | join "," }}
{{- end }}

{{/* The flags for backups and updates, as a YAML list. Values reused from an older release lack both sections. */}}
{{- define "operator.upkeepFlags" -}}
{{- $backup := .Values.backup | default dict }}
{{- $updates := .Values.autoUpdate | default dict }}
{{- with $backup.image }}
{{- if not (kindIs "string" .) }}
{{- fail "backup.image must be one string, as in registry.internal/backup:1." }}
{{- end }}
- {{ print "--backup-image=" . | quote }}
{{- end }}
{{- with $backup.allowRestoreFrom }}
{{- if not (kindIs "slice" .) }}
{{- fail "backup.allowRestoreFrom must be a list, as in --set 'backup.allowRestoreFrom={staging=production}'." }}
{{- end }}
{{- range . }}
{{- if not (regexMatch "^[^=, ]+=[^=, ]+$" (toString .)) }}
{{- fail (printf "backup.allowRestoreFrom holds %v. Write each entry as NAMESPACE=TENANT; either side may be *." .) }}
{{- end }}
{{- end }}
- {{ join "," . | print "--allow-restore-from=" | quote }}
{{- end }}
{{- range $name, $flag := dict "maxConcurrent" "--max-concurrent-updates" "haltAfterFailures" "--halt-updates-after" }}
{{- /* `with` would take 0 for unset. */}}
{{- $count := list (get $updates $name) | join "" }}
{{- if regexMatch "^[1-9][0-9]*$" $count }}
- {{ print $flag "=" $count | quote }}
{{- else if $count }}
{{- fail (printf "autoUpdate.%s must be a whole number, 1 or more." $name) }}
{{- end }}
{{- end }}
{{- with $updates.plainHttpRegistries }}
{{- if not (kindIs "slice" .) }}
{{- fail "autoUpdate.plainHttpRegistries must be a list, as in --set 'autoUpdate.plainHttpRegistries={registry.internal:5000}'." }}
{{- end }}
- {{ join "," . | print "--plain-http-registries=" | quote }}
{{- end }}
{{- end }}

{{/* The port on which metrics are served, or nothing if they are not. */}}
{{- define "operator.metricsPort" -}}
{{- $address := toString .Values.metrics.bindAddress -}}
{{- if and .Values.metrics.enabled (ne $address "0") -}}
{{ regexFind ":[0-9]+$" $address | trimPrefix ":" | required "metrics.bindAddress must end in a port, as in :8443." }}
{{- end -}}
{{- end }}

{{/* The API version of the admission policy, or nothing if it is off or the cluster has no such API. */}}
{{- define "operator.policyApi" -}}
{{- /* The section is absent when an upgrade reuses the values of the Go operator's release. */ -}}
{{- if .Values.admissionPolicy | default dict | dig "enabled" true -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version -}}
admissionregistration.k8s.io/v1
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/ValidatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1beta1
{{- end -}}
{{- end -}}
{{- end }}
