# What `selfconfig.sh add-skill weather` sends from inside the researcher's pod.
apiVersion: openclaw.rocks/v1alpha1
kind: OpenClawSelfConfig
metadata:
  name: add-weather
spec:
  instanceRef: researcher
  addSkills: [weather]
