{{- define "memwarden.name" -}}
{{ ternary .Release.Name (printf "%s-memwarden" .Release.Name) (contains "memwarden" .Release.Name) | trunc 55 | trimSuffix "-" }}
{{- end }}

{{- define "memwarden.labels" -}}
app.kubernetes.io/name: memwarden
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "memwarden.serverLabels" -}}
{{ include "memwarden.labels" . }}
app.kubernetes.io/component: server
{{- end }}

{{- define "memwarden.migrationLabels" -}}
{{ include "memwarden.labels" . }}
app.kubernetes.io/component: migration
{{- end }}

{{/* Only an explicit false turns it off: values reused from an older release lack the key. */}}
{{- define "memwarden.hasVolume" -}}
{{ if ne (toString .Values.persistence.enabled) "false" }}yes{{ end }}
{{- end }}

{{/* Takes the name of an image's value, and the value. */}}
{{- define "memwarden.container" -}}
{{- $name := first . }}
{{- $image := last . }}
{{- if not (regexMatch "^sha256:[0-9a-f]{64}$" (toString $image.digest)) }}
{{- fail (printf "%s.digest is required, as sha256: and 64 hex digits" $name) }}
{{- end -}}
image: {{ required (printf "%s.repository is required" $name) $image.repository }}@{{ $image.digest }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "memwarden.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false # they would add MEMWARDEN_ variables
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch # or each start would open the key files to the group
  seccompProfile: {type: RuntimeDefault}
{{- range $key, $value := pick .Values "imagePullSecrets" "serviceAccountName" "nodeSelector" "tolerations" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the Secret's name, then keys. Without one of these the pod must not start, as memwarden would fall back to SQLite. */}}
{{- define "memwarden.requiredVariables" -}}
{{- $secret := required "existingSecret is required" (first .) }}
{{- range rest . }}
- name: {{ . }}
  valueFrom:
    secretKeyRef: {name: {{ quote $secret }}, key: {{ . }}}
{{- end }}
{{- end }}

{{- define "memwarden.egress" -}}
{{- with .Values.networkPolicy.dns }}
- to: {{ toJson . }}
  ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
{{- end }}
{{ .Values.networkPolicy.egress | default nil | required "networkPolicy.egress is required, for PostgreSQL at least" | toYaml }}
{{- end }}
