{{- /* The same objects as `gangline manifests --teams` prints. */}}
{{- if .Values.teams }}
{{- $kueue := "kueue.x-k8s.io/v1beta2" }}
{{- $pools := .Values.pools }}
{{- if not $pools }}{{ fail "`pools` must name at least one, since there are `teams`." }}{{ end }}
{{- $resourceOf := dict }}
{{- range $name, $pool := $pools }}
{{- $_ := set $resourceOf $name ($pool.resource | default "nvidia.com/gpu") }}
---
apiVersion: {{ $kueue }}
kind: ResourceFlavor
metadata: {name: {{ quote $name }}}
spec: {nodeLabels: {{ $pool.nodeLabels | default dict | toJson }}}
{{- end }}
{{- $resources := values $resourceOf | uniq | sortAlpha }}
---
apiVersion: {{ $kueue }}
kind: ResourceFlavor
metadata: {name: any.node}
{{- range $name, $value := .Values.priorities }}
---
apiVersion: {{ $kueue }}
kind: WorkloadPriorityClass
metadata: {name: {{ quote $name }}}
value: {{ int64 $value }}
{{- end }}

{{- range $name, $own := .Values.teams }}
{{- /* A team's field takes the place of the default whole, which `merge` would not do. */}}
{{- $team := deepCopy $.Values.defaults }}
{{- range $field, $value := $own }}
{{- if not (kindIs "invalid" $value) }}{{ $_ := set $team $field $value }}{{ end }}
{{- end }}
{{- $gpus := $team.gpus | default dict }}
{{- if or (hasPrefix "kube-" $name) (eq $name "gangline-system") }}
{{- fail (printf "teams.%s: is a system namespace" $name) }}
{{- end }}
{{- range keys $gpus }}
{{- if not (hasKey $pools .) }}{{ fail (printf "teams.%s.gpus.%s: is not among the `pools`" $name .) }}{{ end }}
{{- end }}
{{- range concat ($team.priorities | default list) ($team.protected | default list) }}
{{- if not (hasKey $.Values.priorities .) }}{{ fail (printf "teams.%s: %s is not among the `priorities`" $name .) }}{{ end }}
{{- end }}
{{- range $resources }}
{{- if hasKey ($team.resources | default dict) . }}{{ fail (printf "teams.%s.resources.%s: give it under `gpus`" $name .) }}{{ end }}
{{- end }}
{{- $ranked := list }}
{{- range $pool, $fields := $pools }}
{{- $ranked = append $ranked (printf "%t %010d %s" (not (get $gpus $pool)) (int64 $fields.order) $pool) }}
{{- end }}
{{- $others := mergeOverwrite (include "gangline.generated" (list $ "unlimited") | fromYaml) ($team.resources | default dict) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $name }}
  annotations: {helm.sh/resource-policy: keep} # With it would go the team's jobs and data.
---
apiVersion: {{ $kueue }}
kind: ClusterQueue
metadata: {name: {{ quote $name }}}
spec:
  cohortName: teams
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote $name }}}}
  preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}
  resourceGroups:
    {{- range $resource := $resources }}
    - coveredResources: [{{ quote $resource }}]
      flavors:
        {{- range sortAlpha $ranked }}
        {{- $pool := splitList " " . | last }}
        {{- if eq (get $resourceOf $pool) $resource }}
        - name: {{ quote $pool }}
          resources:
            - name: {{ quote $resource }}
              nominalQuota: {{ get $gpus $pool | int64 }}
              {{- if not (kindIs "invalid" $team.borrow) }}
              borrowingLimit: {{ int64 $team.borrow }}
              {{- end }}
        {{- end }}
        {{- end }}
    {{- end }}
    - coveredResources: {{ keys $others | sortAlpha | toJson }}
      flavors:
        - name: any.node
          resources:
            {{- range $resource, $quota := $others }}
            - {name: {{ quote $resource }}, nominalQuota: {{ toJson $quota | trimAll "\"" | quote }}, borrowingLimit: 0}
            {{- end }}
---
apiVersion: gangline.dev/v1
kind: QueuePolicy
metadata: {name: {{ quote $name }}}
spec:
  fairBetweenUsers: {{ dig "fairBetweenUsers" true $team }}
  {{- $perUser := dict }}
  {{- with ($team.perUser).waiting }}{{ $_ := set $perUser "maxWaiting" (int64 .) }}{{ end }}
  {{- if not (kindIs "invalid" ($team.perUser).gpus) }}
  {{- $most := dict }}
  {{- range $resources }}{{ $_ := set $most . (int64 $team.perUser.gpus) }}{{ end }}
  {{- $_ := set $perUser "maxResources" $most }}
  {{- end }}
  perUser: {{ toJson $perUser }}
  {{- if kindIs "slice" $team.priorities }}
  allowedPriorityClasses: {{ toJson $team.priorities }}
  {{- end }}
  {{- with $team.protected }}
  protectedPriorityClasses: {{ toJson . }}
  {{- end }}
  {{- range $field, $value := pick $team "defaultRunTime" "maxRunTime" "minRunTime" "usageHalfLife" "idleTimeout" }}
  {{ $field }}: {{ toJson $value }}
  {{- end }}
---
apiVersion: {{ $kueue }}
kind: LocalQueue
metadata: {name: default, namespace: {{ quote $name }}}
spec: {clusterQueue: {{ quote $name }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gangline-team, namespace: {{ quote $name }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
{{- $subjects := list }}
{{- range $team.users }}{{ $subjects = append $subjects (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "User" "name" .) }}{{ end }}
{{- range $team.groups }}{{ $subjects = append $subjects (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "Group" "name" .) }}{{ end }}
subjects: {{ toJson $subjects }}
{{- end }}
{{- end }}
