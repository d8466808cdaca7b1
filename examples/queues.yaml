# Kueue's objects for two teams, which own four GPUs each and take back what they lend.
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: vision}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: vision}
spec:
  cohortName: company
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: vision}}
  preemption: {reclaimWithinCohort: Any}
  resourceGroups:
    - coveredResources: [cpu, memory, nvidia.com/gpu]
      flavors:
        - name: any
          resources:
            - {name: cpu, nominalQuota: 32}
            - {name: memory, nominalQuota: 128Gi}
            - {name: nvidia.com/gpu, nominalQuota: 4}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: gpus, namespace: vision}
spec: {clusterQueue: vision}
---
{apiVersion: v1, kind: Namespace, metadata: {name: nlp}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: nlp}
spec:
  cohortName: company
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: nlp}}
  preemption: {reclaimWithinCohort: Any}
  resourceGroups:
    - coveredResources: [cpu, memory, nvidia.com/gpu]
      flavors:
        - name: any
          resources:
            - {name: cpu, nominalQuota: 32}
            - {name: memory, nominalQuota: 128Gi}
            - {name: nvidia.com/gpu, nominalQuota: 4}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: gpus, namespace: nlp}
spec: {clusterQueue: nlp}
