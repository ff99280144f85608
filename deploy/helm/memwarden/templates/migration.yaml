{{- if .Values.migration.enabled }}
# A hook runs before the release's other objects exist, so the job has a policy of its own.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "memwarden.name" . }}-migrate
  labels: {{- include "memwarden.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
spec:
  podSelector:
    matchLabels: {{- include "memwarden.migrationLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress: {{- include "memwarden.egress" . | trim | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "memwarden.name" . }}-migrate
  labels: {{- include "memwarden.migrationLabels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- include "memwarden.migrationLabels" . | nindent 8 }}
    spec:
      {{- include "memwarden.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: migrate
          {{- include "memwarden.container" (list "image" .Values.image) | nindent 10 }}
          args: [migrate, --data-dir=/scratch/data] # it makes no key, so it needs no lasting folder
          env: {{- include "memwarden.requiredVariables" (list .Values.existingSecret "MEMWARDEN_DATABASE_URL" "MEMWARDEN_KEY_STORE_URL") | trim | nindent 12 }}
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
{{- end }}
