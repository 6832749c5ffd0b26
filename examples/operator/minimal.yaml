# kubectl create secret generic model-keys --from-file=ANTHROPIC_API_KEY=./key.txt
apiVersion: openclaw.rocks/v1alpha1
kind: OpenClawInstance
metadata:
  name: helper
spec:
  image:
    tag: "2026.9.6"
  envFrom:
    - secretRef: {name: model-keys}
  config:
    raw:
      gateway:
        http:
          endpoints:
            chatCompletions: {enabled: true}
