# On the manager: a queue that sends its jobs to the clusters east and west. See docs/cluster/clusters.md.
apiVersion: kueue.x-k8s.io/v1beta2
kind: MultiKueueCluster
metadata: {name: east}
spec:
  clusterSource:
    kubeConfig: {location: east}  # A Secret in gangline-system.
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: MultiKueueCluster
metadata: {name: west}
spec:
  clusterSource:
    kubeConfig: {location: west}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: MultiKueueConfig
metadata: {name: all}
spec:
  clusters: [east, west]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata: {name: send}
spec:
  controllerName: kueue.x-k8s.io/multikueue
  parameters: {apiGroup: kueue.x-k8s.io, kind: MultiKueueConfig, name: all}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: any}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: team}
spec:
  namespaceSelector: {}
  admissionChecksStrategy:
    admissionChecks: [{name: send}]
  resourceGroups:
    - coveredResources: [nvidia.com/gpu, cpu, memory]
      flavors:
        - name: any
          resources:  # For the jobs that run and those that are offered, in all clusters together.
            - {name: nvidia.com/gpu, nominalQuota: 100}
            - {name: cpu, nominalQuota: 2000}
            - {name: memory, nominalQuota: 20Ti}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: team}
spec:
  clusterQueue: team
