{{- if ne .Release.Namespace "gangline-system" }}
{{- fail "Give --namespace gangline-system: the admission policies know the controller by its account there." }}
{{- end }}
{{- range .Values.flags }}
{{- if regexMatch "^--(kinds|allow-kind|forbid-kind)(=|$)" (toString .) }}
{{- fail (printf "The role and the policies depend on %s too, so install that with `gangline manifests`." .) }}
{{- end }}
{{- end }}

{{- range (include "gangline.generated" (list . "fixed") | fromYaml).items }}
---
{{ toYaml . }}
{{- end }}

{{- range (include "gangline.generated" (list . "controller") | fromYaml).items }}
{{- if eq .kind "Deployment" }}
{{- $pod := mergeOverwrite .spec.template.spec (include "gangline.placement" $ | fromYaml) }}
{{- $container := first $pod.containers }}
{{- $_ := set $container "image" $.Values.image }}
{{- $_ = set $container "command" (concat $container.command (toStrings $.Values.flags)) }}
{{- $_ = set $container "resources" $.Values.resources }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
