{{- range $service, $own := .Values.services }}
{{- $component := replace "_" "-" $service }}
{{- $name := printf "%s-%s" $.Release.Name $component }}
{{- $labels := include "serpherd.labels" (dict "root" $ "component" $component) | fromYaml | toJson }}
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: {{ $name }}, labels: {{ $labels }} }
spec:
  {{- if not $own.maxReplicas }}
  replicas: {{ $own.replicas }}
  {{- end }}
  selector: { matchLabels: {{ $labels }} }
  template:
    metadata:
      labels: {{ $labels }}
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8000" }
    spec:
      {{- include "serpherd.pod" $ | nindent 6 }}
      containers:
        - name: {{ $component }}
          image: {{ include "serpherd.image" $ }}
          command: [serpherd, run, {{ $service }}, --host, 0.0.0.0, --port, "8000"]
          ports: [{ name: http, containerPort: 8000 }]
          # A service listens only once it has reached MongoDB.
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 2, failureThreshold: 150 }
          livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 5 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 5, periodSeconds: 5 }
          resources: {{ toJson ($own.resources | default $.Values.resources) }}
          {{- include "serpherd.settings" $ | nindent 10 }}
          {{- include "serpherd.container" $ | nindent 10 }}
{{- if has $service (list "ingest" "callbacks") }}
---
apiVersion: v1
kind: Service
metadata: { name: {{ $name }}, labels: {{ $labels }} }
spec:
  selector: {{ $labels }}
  ports: [{ name: http, port: 8000, targetPort: http }]
{{- end }}
{{- if $own.maxReplicas }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { name: {{ $name }}, labels: {{ $labels }} }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ $name }} }
  minReplicas: {{ $own.replicas }}
  maxReplicas: {{ $own.maxReplicas }}
  metrics:
    - type: External
      external:
        metric:
          name: {{ $own.metric.name }}
          selector: { matchLabels: {{ toJson ($own.metric.labels | default dict) }} }
        target: {{ toJson $own.metric.target }}
{{- end }}
{{- end }}
