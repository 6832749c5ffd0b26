apiVersion: v2
name: clawplane-operator
description: Runs OpenClaw agents from openclaw.rocks/v1alpha1 manifests
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.28.0-0"
keywords: [openclaw, agents, operator]
