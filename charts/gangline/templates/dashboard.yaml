{{- with .Values.dashboard }}
{{- if .enabled }}
{{- if not (and .proxy .publicUrl .userHeader) }}
{{- fail "The dashboard needs dashboard.publicUrl, dashboard.userHeader, and a login proxy's container in dashboard.proxy." }}
{{- end }}
{{- $labels := dict "app.kubernetes.io/name" "gangline-dashboard" }}
{{- $metadata := dict "name" "gangline-dashboard" "namespace" "gangline-system" "labels" $labels }}
{{- $controller := first (include "gangline.generated" (list $ "controller") | fromYaml).items }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ toJson $metadata }}
automountServiceAccountToken: false # The proxy faces the network, and must not have it.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ omit $metadata "namespace" | toJson }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gangline-dashboard}
subjects: [{kind: ServiceAccount, name: gangline-dashboard, namespace: gangline-system}]
---
apiVersion: v1
kind: Service
metadata: {{ toJson $metadata }}
spec:
  selector: {{ toJson $labels }}
  ports: [{name: http, port: 80, targetPort: {{ int64 .proxyPort }}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {{ toJson $metadata }}
spec:
  replicas: 1
  selector: {matchLabels: {{ toJson $labels }}}
  template:
    metadata: {labels: {{ toJson $labels }}}
    spec:
      {{- include "gangline.placement" $ | nindent 6 }}
      serviceAccountName: gangline-dashboard
      securityContext: {{ toJson $controller.spec.template.spec.securityContext }}
      containers:
        - name: dashboard
          image: {{ quote $.Values.image }}
          command:
            - gangline
            - dashboard
            - {{ printf "--public-url=%s" .publicUrl | quote }}
            - {{ printf "--user-header=%s" .userHeader | quote }}
            - {{ printf "--groups-header=%s" .groupsHeader | quote }}
            - {{ printf "--user-prefix=%s" .userPrefix | quote }}
            - {{ printf "--groups-prefix=%s" .groupsPrefix | quote }}
          # It listens on loopback, which a kubelet's own probes cannot reach.
          readinessProbe:
            exec: {command: [python, -c, "import socket; socket.create_connection(('127.0.0.1', 8270))"]}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .resources }}
          securityContext: {{ (first $controller.spec.template.spec.containers).securityContext | toJson }}
          volumeMounts: [{name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}]
        - {{ merge (deepCopy .proxy) (dict "name" "proxy") | toJson }}
      volumes:
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
              - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
        {{- range .volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
{{- end }}
