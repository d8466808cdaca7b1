# A queue that uses its own nodes first, and then asks a cloud's autoscaler for more. See docs/cluster/checks.md.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ProvisioningRequestConfig
metadata: {name: nodes}
spec:
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io  # On GKE: queued-provisioning.gke.io
  managedResources: [nvidia.com/gpu]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata: {name: nodes}
spec:
  controllerName: kueue.x-k8s.io/provisioning-request
  parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: nodes}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: own}
spec:
  nodeLabels: {pool: own}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: rented}
spec:
  nodeLabels: {pool: rented}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: team}
spec:
  namespaceSelector: {}
  admissionChecksStrategy:
    admissionChecks: [{name: nodes, onFlavors: [rented]}]
  resourceGroups:
    - coveredResources: [nvidia.com/gpu, cpu, memory]
      flavors:
        - name: own
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 8}
            - {name: cpu, nominalQuota: 100}
            - {name: memory, nominalQuota: 1Ti}
        - name: rented
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 64}
            - {name: cpu, nominalQuota: 800}
            - {name: memory, nominalQuota: 8Ti}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: team}
spec:
  clusterQueue: team
