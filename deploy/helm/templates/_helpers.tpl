{{- define "serpherd.labels" -}}
app.kubernetes.io/name: serpherd
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "serpherd.pod" -}}
# Service links would set variables such as SERPHERD_WORKER_PORT, which are settings.
enableServiceLinks: false
automountServiceAccountToken: false
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
securityContext: { runAsNonRoot: true, runAsUser: 10001, seccompProfile: { type: RuntimeDefault } }
volumes: [{ name: tmp, emptyDir: {} }]
{{- end }}

{{- define "serpherd.container" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
volumeMounts: [{ name: tmp, mountPath: /tmp }]
{{- end }}

{{- define "serpherd.image" -}}
{{ required "image: name the image that you built from the Dockerfile" .Values.image | quote }}
{{- end }}

{{/* Helm reads numbers as floats, and would write a million as 1e+06. */}}
{{- define "serpherd.env" -}}
{{- range $name, $value := . }}
- { name: {{ quote $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }} }
{{- end }}
{{- end }}

{{- define "serpherd.secret" -}}
- name: {{ .name }}
  valueFrom: { secretKeyRef: { name: {{ quote .root.Values.secretName }}, key: {{ .name }} } }
{{- end }}

{{- define "serpherd.settings" -}}
{{- $callbacks := printf "http://%s-callbacks.%s:8000" .Release.Name .Release.Namespace -}}
envFrom: [{ secretRef: { name: {{ quote .Values.secretName }} } }]
env:
  {{- include "serpherd.env" (merge (dict) .Values.settings (dict "SERPHERD_CALLBACKS_URL" $callbacks)) | indent 2 }}
{{- end }}
