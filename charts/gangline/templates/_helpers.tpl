{{/* The objects of one generated file. They are what `gangline manifests` prints. */}}
{{- define "gangline.generated" -}}
{{ (index . 0).Files.Get (printf "generated/%s.yaml" (index . 1)) }}
{{- end }}

{{- define "gangline.placement" -}}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "gangline.monitoring.metadata" -}}
name: gangline
namespace: gangline-system
labels: {{ merge (dict "app.kubernetes.io/name" "gangline") .Values.monitoring.labels | toJson }}
{{- end }}
