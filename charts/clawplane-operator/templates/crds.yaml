{{- /* Templates, and not a crds/ folder, because Helm never upgrades what is in that. */}}
{{- if .Values.crds.install }}
{{- $file := .Files.Get "files/crds.yaml" | required "files/crds.yaml is missing; `clawplane operator crds` prints it." }}
{{- range regexSplit "(?m)^---\\s*$" $file -1 }}
{{- with fromYaml . }}
{{- if $.Values.crds.keep }}
{{- $_ := merge .metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
