{{- $image := .Values.image }}
{{- if regexMatch "(^|/)(openclaw-rocks|paperclipinc)/openclaw-operator$" $image.repository }}
{{- fail (printf "image.repository is %s, the Go operator, which this chart cannot run. Build Clawplane's image from its Dockerfile, and set image.repository and image.tag to that." $image.repository) }}
{{- end }}
{{- $metricsPort := include "operator.metricsPort" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "operator.fullname" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "operator.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {{- include "operator.selector" . | nindent 6 }}
  template:
    metadata:
      {{- /* podLabels cannot replace a label of the selector. */}}
      {{- $labels := merge (include "operator.selector" . | fromYaml) (.Values.podLabels | default dict) (include "operator.labels" . | fromYaml) }}
      labels: {{- toYaml $labels | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "operator.account" . | quote }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      terminationGracePeriodSeconds: 10
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: manager
          image: "{{ $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ $image.pullPolicy }}
          command: [/manager]
          args:
            {{- if .Values.leaderElection.enabled }}
            - --leader-elect
            {{- end }}
            - --health-probe-bind-address=:8081
            {{- if $metricsPort }}
            - {{ print "--metrics-bind-address=" .Values.metrics.bindAddress | quote }}
            {{- if not .Values.metrics.secure }}
            - --metrics-secure=false
            {{- end }}
            {{- else }}
            - --metrics-bind-address=0
            {{- end }}
            {{- with include "operator.namespaces" . }}
            - {{ print "--watch-namespaces=" . | quote }}
            {{- end }}
            {{- if .Values.otlp.enabled }}
            - {{ required "otlp.enabled needs otlp.endpoint, as in collector.monitoring.svc:4317." .Values.otlp.endpoint | print "--otlp-endpoint=" | quote }}
            - --otlp-insecure={{ not (empty .Values.otlp.insecure) }}
            {{- end }}
            {{- range include "operator.upkeepFlags" . | fromYamlArray }}
            - {{ quote . }}
            {{- end }}
            - {{ print "--zap-log-level=" .Values.logLevel | quote }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            {{- with .Values.env }}
            {{- if not (kindIs "slice" .) }}
            {{- fail "env must be a list of variables, each with a name and a value or valueFrom." }}
            {{- end }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: health, containerPort: 8081, protocol: TCP}
            {{- with $metricsPort }}
            - {name: metrics, containerPort: {{ . }}, protocol: TCP}
            {{- end }}
          {{- range $field := list "securityContext" "resources" "livenessProbe" "readinessProbe" }}
          {{- with index $.Values $field }}
          {{ $field }}: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- end }}
