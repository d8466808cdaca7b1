{{- $mutating := .Values.policies.mutating }}
{{- $choice := printf "mutating=%t,deny=%t" (ne $mutating "") .Values.policies.denyUnqueuedGpus }}
{{- range (include "gangline.generated" (list . "policies") | fromYaml).items }}
{{- if has $choice .when }}
{{- if hasPrefix "Mutating" .object.kind }}
{{- $_ := set .object "apiVersion" (printf "admissionregistration.k8s.io/%s" $mutating) }}
{{- end }}
---
{{ toYaml .object }}
{{- end }}
{{- end }}
