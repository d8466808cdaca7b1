{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "gangline.monitoring.metadata" . | nindent 2 }}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: gangline}}
  endpoints:
    - port: metrics
      honorLabels: true # `namespace` is a job's, and not the controller's.
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "gangline.monitoring.metadata" . | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "> 43200" (printf "> %d" (int64 .Values.monitoring.longestWait)) | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.grafana }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gangline-grafana
  namespace: gangline-system
  labels: {{ merge (dict "grafana_dashboard" "1") .Values.monitoring.labels | toJson }}
data:
  gangline.json: {{ .Files.Get "generated/grafana.json" | quote }}
{{- end }}
