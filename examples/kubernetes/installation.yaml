# Direct mode, which needs no other controller. Check it with `clawplane installation check`.
occ: {cluster: production}
presets: {includeDefaults: true}
snapshots: # put in your bucket; `endpoint` names a store other than AWS
  keyPath: /etc/openclaw/snapshot-keys/keys
  s3:
    bucket: example-agent-snapshots
    region: us-east-1
    accessKeyIdPath: /etc/openclaw/snapshot-access-key-id/value
    secretAccessKeyPath: /etc/openclaw/snapshot-secret-access-key/value
drivers:
  iam: {id: native-iam, configuration: {}}
  # With these two, the database and one key file are all that there is to back up of the control plane.
  configuration: {id: configuration-postgres, configuration: {}}
  secret: {id: secret-postgres, configuration: {}}
  compute:
    id: compute-kubernetes
    configuration:
      authentication: {mode: inCluster}
      images: # put in the real digest
        gateway: &runtime ghcr.io/openclaw/openclaw:2026.9.6@sha256:0000000000000000000000000000000000000000000000000000000000000000
        agent: *runtime
        requireImmutableDigest: true
      resources:
        gateway: {requests: {cpu: 250m, memory: 1536Mi}, limits: {cpu: "2", memory: 3Gi}}
        agent: {requests: {cpu: 250m, memory: 768Mi}, limits: {cpu: "2", memory: 4Gi}}
        namespace:
          quota: {pods: "24"}
          containerDefaults: {requests: {cpu: 50m, memory: 128Mi}, limits: {cpu: "1", memory: 1Gi}}
      network:
        dns: {namespace: kube-system, podLabels: {k8s-app: kube-dns}}
        gatewayPort: 8080
        gatewayTrustedProxyCidrs: [10.244.0.0/16] # the addresses that the API's pods can have
        gatewayClients:
          - {namespace: clawplane, podLabels: {app.kubernetes.io/component: api}}
      servicePrincipalCredentials: {mode: projectedServiceAccountToken, audience: clawplane, expirationSeconds: 900}
      runtime: {transportSecretPrefix: agent-transport, gatewayStorageClassName: standard}
