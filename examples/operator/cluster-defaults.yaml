# Sends every instance to your own mirrors.
apiVersion: openclaw.rocks/v1alpha1
kind: OpenClawClusterDefaults
metadata:
  name: cluster
spec:
  registry: images.example.com
  image:
    tag: "2026.9.6"
  env:
    - name: NPM_CONFIG_REGISTRY
      value: https://packages.example.com/npm/
