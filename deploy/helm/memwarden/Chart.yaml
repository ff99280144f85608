apiVersion: v2
name: memwarden
description: The security and compliance control plane for the memory of AI agents
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0" # for sidecar containers, and the sleep before a stop
