apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "memwarden.name" . }}
  labels: {{- include "memwarden.labels" . | nindent 4 }}
data:
  memwarden.toml: {{ toJson .Values.config }}
