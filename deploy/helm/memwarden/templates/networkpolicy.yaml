apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "memwarden.name" . }}
  labels: {{- include "memwarden.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "memwarden.serverLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- /* A rule with an empty list of peers would admit everyone. */}}
  {{- with .Values.networkPolicy.ingressFrom }}
  ingress:
    - from: {{ toJson . }}
      ports: [{port: 8750, protocol: TCP}]
  {{- end }}
  egress: {{- include "memwarden.egress" . | trim | nindent 4 }}
