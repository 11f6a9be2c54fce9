apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  template:
    spec:
      restartPolicy: Never
      {{- include "serpherd.pod" . | nindent 6 }}
      containers:
        - name: migrate
          image: {{ include "serpherd.image" . }}
          command: [serpherd, migrate{{ if .Values.migration.shard }}, --shard{{ end }}]
          resources: {{ toJson .Values.resources }}
          {{- include "serpherd.settings" . | nindent 10 }}
          {{- include "serpherd.container" . | nindent 10 }}
