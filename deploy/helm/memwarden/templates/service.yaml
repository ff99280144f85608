apiVersion: v1
kind: Service
metadata:
  name: {{ include "memwarden.name" . }}
  labels: {{- include "memwarden.labels" . | nindent 4 }}
spec:
  selector: {{- include "memwarden.serverLabels" . | nindent 4 }}
  ports:
    - {name: api, port: 8750, targetPort: api, appProtocol: {{ ternary "https" "http" .Values.tls.enabled }}}
