{{- $name := include "memwarden.name" . }}
{{- $scheme := ternary "HTTPS" "HTTP" .Values.tls.enabled }}
{{- $hasVolume := include "memwarden.hasVolume" . }}
{{- if and (not $hasVolume) (eq (.Values.kms | default "local") "local") }}
{{- fail "without persistence, kms must name AWS KMS or Vault, or the keys would end with the pod" }}
{{- end }}
{{- if and $hasVolume (gt (int .Values.replicas) 1) (ne .Values.persistence.accessMode "ReadWriteMany") }}
{{- fail "more than one replica needs kms and no persistence, or persistence.accessMode ReadWriteMany" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "memwarden.serverLabels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if $hasVolume }}
  strategy: {type: Recreate} # a second node may not be able to mount it
  {{- else }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0}
  {{- end }}
  selector:
    matchLabels: {{- include "memwarden.serverLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "memwarden.serverLabels" . | nindent 8 }}
      annotations: {{ merge (dict "checksum/config" (sha256sum .Values.config)) .Values.podAnnotations | toJson }}
    spec:
      {{- include "memwarden.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 60
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "memwarden.serverLabels" . | nindent 14 }}
      {{- if .Values.opa.enabled }}
      initContainers:
        - name: export-policy
          {{- include "memwarden.container" (list "image" .Values.image) | nindent 10 }}
          args: [policy, export, /policy/shipped]
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: policy, mountPath: /policy}
        - name: opa
          {{- include "memwarden.container" (list "opa.image" .Values.opa.image) | nindent 10 }}
          restartPolicy: Always # a sidecar, which stops after the server has
          args:
            - run
            - --server
            - --addr=127.0.0.1:8181
            - --skip-version-check
            - --log-level=error
            - --ignore=..* # a mounted ConfigMap holds each file twice
            - /policy/shipped
            {{- if .Values.opa.existingConfigMap }}
            - /custom
            {{- end }}
          resources: {{ toJson .Values.opa.resources }}
          volumeMounts:
            - {name: policy, mountPath: /policy, readOnly: true}
            {{- if .Values.opa.existingConfigMap }}
            - {name: custom, mountPath: /custom, readOnly: true}
            {{- end }}
      {{- end }}
      containers:
        - name: memwarden
          {{- include "memwarden.container" (list "image" .Values.image) | nindent 10 }}
          args:
            - serve
            - --host=0.0.0.0
            - --port=8750
            - --workers={{ .Values.workers }}
            {{- if .Values.tls.enabled }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- end }}
          envFrom:
            - secretRef: {name: {{ quote .Values.existingSecret }}}
          env:
            - {name: MEMWARDEN_CONFIG, value: /etc/memwarden/memwarden.toml}
            - {name: MEMWARDEN_DATA_DIR, value: /var/lib/memwarden/data}
            {{- with .Values.kms }}
            - {name: MEMWARDEN_KMS__DEFAULT, value: {{ quote . }}}
            {{- end }}
            {{- if .Values.opa.enabled }}
            - {name: MEMWARDEN_OPA__URL, value: "http://127.0.0.1:8181"}
            {{- end }}
            {{- include "memwarden.requiredVariables" (list .Values.existingSecret "MEMWARDEN_DATABASE_URL" "MEMWARDEN_KEY_STORE_URL" "MEMWARDEN_ADMIN_TOKEN") | trim | nindent 12 }}
          ports:
            - {name: api, containerPort: 8750}
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until the Service sends no more
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/memwarden, readOnly: true}
            - {name: data, mountPath: /var/lib/memwarden}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.tls.enabled }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        - name: data
          {{- if $hasVolume }}
          persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default $name | quote }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - {name: tmp, emptyDir: {}}
        {{- if .Values.tls.enabled }}
        - name: tls
          secret:
            secretName: {{ required "tls.existingSecret is required" .Values.tls.existingSecret | quote }}
            defaultMode: 288 # 0440
        {{- end }}
        {{- if .Values.opa.enabled }}
        - {name: policy, emptyDir: {}}
        {{- with .Values.opa.existingConfigMap }}
        - name: custom
          configMap: {name: {{ quote . }}}
        {{- end }}
        {{- else if .Values.opa.existingConfigMap }}
        {{- fail "opa.existingConfigMap needs opa.enabled, or your rules would not apply" }}
        {{- end }}
