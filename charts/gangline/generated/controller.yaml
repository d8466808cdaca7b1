# Written by `make chart`. Do not edit.
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: gangline
    namespace: gangline-system
    labels:
      app.kubernetes.io/name: gangline
  spec:
    replicas: 2
    selector:
      matchLabels:
        app.kubernetes.io/name: gangline
    template:
      metadata:
        labels:
          app.kubernetes.io/name: gangline
      spec:
        serviceAccountName: gangline
        priorityClassName: gangline-controller
        securityContext:
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
        affinity:
          nodeAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                - key: nvidia.com/gpu.present
                  operator: DoesNotExist
                - key: amd.com/gpu.device-id
                  operator: DoesNotExist
                - key: cloud.google.com/gke-accelerator
                  operator: DoesNotExist
                - key: k8s.amazonaws.com/accelerator
                  operator: DoesNotExist
                - key: karpenter.k8s.aws/instance-gpu-count
                  operator: DoesNotExist
                - key: kubernetes.azure.com/accelerator
                  operator: DoesNotExist
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 50
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: gangline
        containers:
        - name: controller
          image: gangline:0.1.0
          command:
          - gangline
          - controller
          - --leader-elect
          - --listen=:8080
          ports:
          - name: metrics
            containerPort: 8080
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 12
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            requests:
              cpu: 250m
              memory: 640Mi
            limits:
              memory: 2Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
              - ALL
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata:
    name: gangline
    namespace: gangline-system
    labels:
      app.kubernetes.io/name: gangline
  spec:
    maxUnavailable: 1
    selector:
      matchLabels:
        app.kubernetes.io/name: gangline
- apiVersion: v1
  kind: Service
  metadata:
    name: gangline-metrics
    namespace: gangline-system
    labels:
      app.kubernetes.io/name: gangline
  spec:
    selector:
      app.kubernetes.io/name: gangline
    ports:
    - name: metrics
      port: 8080
      targetPort: metrics
