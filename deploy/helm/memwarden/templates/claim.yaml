{{- if and (include "memwarden.hasVolume" .) (not .Values.persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "memwarden.name" . }}
  labels: {{- include "memwarden.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep # it holds the local KMS's keys, without which nothing can be read
spec:
  accessModes: [{{ .Values.persistence.accessMode }}]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.persistence.size }}}
{{- end }}
