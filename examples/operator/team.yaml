# An agent with a browser, behind an Ingress with a password, whose instructions follow this file.
apiVersion: v1
kind: ConfigMap
metadata:
  name: researcher-settings
data:
  openclaw.json: |
    {
      // Comments and trailing commas are fine.
      agents: {defaults: {heartbeat: {every: "0m"}}},
    }
---
apiVersion: openclaw.rocks/v1alpha1
kind: OpenClawInstance
metadata:
  name: researcher
spec:
  image:
    tag: "2026.9.6"
  envFrom:
    - secretRef: {name: model-keys}
  config:
    configMapRef: {name: researcher-settings}
    # What people change in the Control UI stays, except under these paths.
    mergeMode: merge
    forcePaths: [gateway, models.providers]
  workspace:
    initialFiles:
      AGENTS.md: Cite a source for every claim.
    managedFiles:
      - path: AGENTS.md
  storage:
    persistence: {size: 20Gi}
  chromium:
    enabled: true
    persistence: {enabled: true}
  selfConfigure:
    enabled: true
    allowedActions: [skills, workspaceFiles]
  security:
    networkPolicy:
      allowedIngressNamespaces: [traefik, monitoring]
  networking:
    ingress:
      enabled: true
      className: traefik
      hosts:
        - host: researcher.example.com
      tls:
        - hosts: [researcher.example.com]
          secretName: researcher-tls
      security:
        basicAuth: {enabled: true}
  observability:
    metrics:
      serviceMonitor: {enabled: true}
      prometheusRule: {enabled: true}
