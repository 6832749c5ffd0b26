# Values for charts/clawplane. Replace the image, the addresses and the email.
images:
  controller: images.example.com/clawplane@sha256:0000000000000000000000000000000000000000000000000000000000000000
auth:
  baseUrl: https://agents.example.com
bootstrap:
  adminEmail: you@example.com
  password: {claimName: occ-bootstrap}
secretEncryption: {secretName: occ-secret-key, key: keys}
snapshots: {keySecretName: occ-snapshot-key, s3: {secretName: occ-snapshot-bucket}}
database:
  cidrs: [10.0.0.5/32]
cluster: # from `kubectl get endpointslice kubernetes --namespace default`
  cidrs: [10.0.0.2/32]
  port: 6443
api:
  replicas: 2
  portForward: true
  clients: # the pods that may call the API, such as your ingress controller's
    - {namespace: ingress-nginx, podLabels: {app.kubernetes.io/name: ingress-nginx}}
  trustedProxy: {preset: ingress-nginx, cidrs: [10.244.0.0/16]}
worker:
  replicas: 2
modelProxy:
  enabled: true
tenantAccess:
  manageRoleBindings: true
