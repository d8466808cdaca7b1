# Written by `make chart`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobrecords.gangline.dev
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: gangline.dev
  scope: Namespaced
  names:
    kind: JobRecord
    plural: jobrecords
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              name:
                type: string
              kind:
                type: string
              uid:
                type: string
              outcome:
                type: string
                enum:
                - Succeeded
                - Failed
                - OutOfTime
                - Cancelled
              submitted:
                type: string
              ended:
                type: string
              started:
                type: string
              message:
                type: string
              firstFailure:
                type: string
              user:
                type: string
              owner:
                type: string
              queue:
                type: string
              clusterQueue:
                type: string
              priority:
                type: integer
              eligible:
                type: string
              seconds:
                type: number
              timeLimit:
                type: number
              tries:
                type: array
                items:
                  type: object
                  properties:
                    attempt:
                      type: integer
                    started:
                      type: string
                    ended:
                      type: string
                    outcome:
                      type: string
                    message:
                      type: string
                    nodes:
                      type: array
                      items:
                        type: string
                  required:
                  - attempt
                  - started
                  - ended
                  - outcome
              podSets:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    count:
                      type: integer
                    requests:
                      type: object
                      additionalProperties:
                        type: string
                    nodeSelector:
                      type: object
                      additionalProperties:
                        type: string
                  required:
                  - name
                  - count
              cluster:
                type: string
            required:
            - name
            - kind
            - uid
            - outcome
            - submitted
            - ended
    additionalPrinterColumns:
    - name: Job
      type: string
      jsonPath: .spec.name
    - name: User
      type: string
      jsonPath: .spec.user
    - name: Outcome
      type: string
      jsonPath: .spec.outcome
    - name: Ended
      type: date
      jsonPath: .spec.ended
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: usages.gangline.dev
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: gangline.dev
  scope: Namespaced
  names:
    kind: Usage
    plural: usages
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              through:
                type: number
              rows:
                type: array
                items:
                  type: object
                  properties:
                    resource:
                      type: string
                    hours:
                      type: object
                      additionalProperties:
                        type: number
                    queue:
                      type: string
                    user:
                      type: string
                    flavor:
                      type: string
                  required:
                  - resource
                  - hours
              records:
                type: integer
    additionalPrinterColumns:
    - name: Jobs
      type: integer
      jsonPath: .spec.records
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourceflavors.kueue.x-k8s.io
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: ResourceFlavor
    plural: resourceflavors
    shortNames:
    - flavor
    - flavors
    - rf
  versions:
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              nodeLabels:
                type: object
                additionalProperties:
                  type: string
              nodeTaints:
                type: array
                items:
                  type: object
                  properties:
                    key:
                      type: string
                    effect:
                      type: string
                    value:
                      type: string
                    timeAdded:
                      type: string
                  required:
                  - key
                  - effect
              tolerations:
                type: array
                items:
                  type: object
                  properties:
                    key:
                      type: string
                    operator:
                      type: string
                    value:
                      type: string
                    effect:
                      type: string
                    tolerationSeconds:
                      type: integer
              topologyName:
                type: string
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              nodeLabels:
                type: object
                additionalProperties:
                  type: string
              nodeTaints:
                type: array
                items:
                  type: object
                  properties:
                    key:
                      type: string
                    effect:
                      type: string
                    value:
                      type: string
                    timeAdded:
                      type: string
                  required:
                  - key
                  - effect
              tolerations:
                type: array
                items:
                  type: object
                  properties:
                    key:
                      type: string
                    operator:
                      type: string
                    value:
                      type: string
                    effect:
                      type: string
                    tolerationSeconds:
                      type: integer
              topologyName:
                type: string
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterqueues.kueue.x-k8s.io
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: ClusterQueue
    plural: clusterqueues
    shortNames:
    - cq
  versions:
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              admissionChecks:
                type: array
                items:
                  type: string
              admissionChecksStrategy:
                type: object
                properties:
                  admissionChecks:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        onFlavors:
                          type: array
                          items:
                            type: string
                      required:
                      - name
              resourceGroups:
                type: array
                items:
                  type: object
                  properties:
                    coveredResources:
                      type: array
                      items:
                        type: string
                      minItems: 1
                      maxItems: 64
                    flavors:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          resources:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                nominalQuota:
                                  x-kubernetes-preserve-unknown-fields: true
                                borrowingLimit:
                                  x-kubernetes-preserve-unknown-fields: true
                                lendingLimit:
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - name
                              - nominalQuota
                            maxItems: 64
                        required:
                        - name
                        - resources
                      minItems: 1
                      maxItems: 64
                  required:
                  - coveredResources
                  - flavors
                maxItems: 16
              cohortName:
                type: string
              cohort:
                type: string
              namespaceSelector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          - Gt
                          - Lt
                        values:
                          type: array
                          items:
                            type: string
                      required:
                      - key
                      - operator
              queueingStrategy:
                type: string
                enum:
                - BestEffortFIFO
                - StrictFIFO
                default: BestEffortFIFO
              preemption:
                type: object
                properties:
                  withinClusterQueue:
                    type: string
                    enum:
                    - LowerOrNewerEqualPriority
                    - LowerPriority
                    - Never
                    default: Never
                  reclaimWithinCohort:
                    type: string
                    enum:
                    - Any
                    - LowerPriority
                    - Never
                    default: Never
                  borrowWithinCohort:
                    type: object
                    properties:
                      policy:
                        type: string
                        enum:
                        - LowerPriority
                        - Never
                        default: Never
                      maxPriorityThreshold:
                        type: integer
                        format: int32
                    default: {}
                default: {}
              flavorFungibility:
                type: object
                properties:
                  whenCanBorrow:
                    type: string
                    enum:
                    - Borrow
                    - MayStopSearch
                    - TryNextFlavor
                    default: MayStopSearch
                  whenCanPreempt:
                    type: string
                    enum:
                    - MayStopSearch
                    - Preempt
                    - TryNextFlavor
                    default: TryNextFlavor
                  preference:
                    type: string
                    enum:
                    - BorrowingOverPreemption
                    - PreemptionOverBorrowing
                default: {}
              fairSharing:
                type: object
                properties:
                  weight:
                    x-kubernetes-preserve-unknown-fields: true
                    default: 1
              stopPolicy:
                type: string
                enum:
                - Hold
                - HoldAndDrain
                - None
                default: None
              admissionScope:
                type: object
                properties:
                  admissionMode:
                    type: string
                required:
                - admissionMode
              concurrentAdmissionPolicy:
                type: object
                x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Cohort
      type: string
      jsonPath: .spec.cohortName
    - name: Strategy
      type: string
      jsonPath: .spec.queueingStrategy
      priority: 1
    - name: Pending Workloads
      type: integer
      jsonPath: .status.pendingWorkloads
    - name: Admitted Workloads
      type: integer
      jsonPath: .status.admittedWorkloads
      priority: 1
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              admissionChecks:
                type: array
                items:
                  type: string
              admissionChecksStrategy:
                type: object
                properties:
                  admissionChecks:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        onFlavors:
                          type: array
                          items:
                            type: string
                      required:
                      - name
              resourceGroups:
                type: array
                items:
                  type: object
                  properties:
                    coveredResources:
                      type: array
                      items:
                        type: string
                      minItems: 1
                      maxItems: 64
                    flavors:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          resources:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                nominalQuota:
                                  x-kubernetes-preserve-unknown-fields: true
                                borrowingLimit:
                                  x-kubernetes-preserve-unknown-fields: true
                                lendingLimit:
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - name
                              - nominalQuota
                            maxItems: 64
                        required:
                        - name
                        - resources
                      minItems: 1
                      maxItems: 64
                  required:
                  - coveredResources
                  - flavors
                maxItems: 16
              cohortName:
                type: string
              cohort:
                type: string
              namespaceSelector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          - Gt
                          - Lt
                        values:
                          type: array
                          items:
                            type: string
                      required:
                      - key
                      - operator
              queueingStrategy:
                type: string
                enum:
                - BestEffortFIFO
                - StrictFIFO
                default: BestEffortFIFO
              preemption:
                type: object
                properties:
                  withinClusterQueue:
                    type: string
                    enum:
                    - LowerOrNewerEqualPriority
                    - LowerPriority
                    - Never
                    default: Never
                  reclaimWithinCohort:
                    type: string
                    enum:
                    - Any
                    - LowerPriority
                    - Never
                    default: Never
                  borrowWithinCohort:
                    type: object
                    properties:
                      policy:
                        type: string
                        enum:
                        - LowerPriority
                        - Never
                        default: Never
                      maxPriorityThreshold:
                        type: integer
                        format: int32
                    default: {}
                default: {}
              flavorFungibility:
                type: object
                properties:
                  whenCanBorrow:
                    type: string
                    enum:
                    - Borrow
                    - MayStopSearch
                    - TryNextFlavor
                    default: MayStopSearch
                  whenCanPreempt:
                    type: string
                    enum:
                    - MayStopSearch
                    - Preempt
                    - TryNextFlavor
                    default: TryNextFlavor
                  preference:
                    type: string
                    enum:
                    - BorrowingOverPreemption
                    - PreemptionOverBorrowing
                default: {}
              fairSharing:
                type: object
                properties:
                  weight:
                    x-kubernetes-preserve-unknown-fields: true
                    default: 1
              stopPolicy:
                type: string
                enum:
                - Hold
                - HoldAndDrain
                - None
                default: None
              admissionScope:
                type: object
                properties:
                  admissionMode:
                    type: string
                required:
                - admissionMode
              concurrentAdmissionPolicy:
                type: object
                x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Cohort
      type: string
      jsonPath: .spec.cohort
    - name: Strategy
      type: string
      jsonPath: .spec.queueingStrategy
      priority: 1
    - name: Pending Workloads
      type: integer
      jsonPath: .status.pendingWorkloads
    - name: Admitted Workloads
      type: integer
      jsonPath: .status.admittedWorkloads
      priority: 1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localqueues.kueue.x-k8s.io
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kueue.x-k8s.io
  scope: Namespaced
  names:
    kind: LocalQueue
    plural: localqueues
    shortNames:
    - queue
    - queues
    - lq
  versions:
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              clusterQueue:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              stopPolicy:
                type: string
                enum:
                - Hold
                - HoldAndDrain
                - None
                default: None
              fairSharing:
                type: object
                properties:
                  weight:
                    x-kubernetes-preserve-unknown-fields: true
                    default: 1
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: ClusterQueue
      type: string
      jsonPath: .spec.clusterQueue
    - name: Pending Workloads
      type: integer
      jsonPath: .status.pendingWorkloads
    - name: Admitted Workloads
      type: integer
      jsonPath: .status.admittedWorkloads
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              clusterQueue:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              stopPolicy:
                type: string
                enum:
                - Hold
                - HoldAndDrain
                - None
                default: None
              fairSharing:
                type: object
                properties:
                  weight:
                    x-kubernetes-preserve-unknown-fields: true
                    default: 1
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: ClusterQueue
      type: string
      jsonPath: .spec.clusterQueue
    - name: Pending Workloads
      type: integer
      jsonPath: .status.pendingWorkloads
    - name: Admitted Workloads
      type: integer
      jsonPath: .status.admittedWorkloads
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cohorts.kueue.x-k8s.io
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: Cohort
    plural: cohorts
    shortNames:
    - co
  versions:
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              parentName:
                type: string
              resourceGroups:
                type: array
                items:
                  type: object
                  properties:
                    coveredResources:
                      type: array
                      items:
                        type: string
                      minItems: 1
                      maxItems: 64
                    flavors:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          resources:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                nominalQuota:
                                  x-kubernetes-preserve-unknown-fields: true
                                borrowingLimit:
                                  x-kubernetes-preserve-unknown-fields: true
                                lendingLimit:
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - name
                              - nominalQuota
                            maxItems: 64
                        required:
                        - name
                        - resources
                      minItems: 1
                      maxItems: 64
                  required:
                  - coveredResources
                  - flavors
                maxItems: 16
              fairSharing:
                type: object
                properties:
                  weight:
                    x-kubernetes-preserve-unknown-fields: true
                    default: 1
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              parentName:
                type: string
              resourceGroups:
                type: array
                items:
                  type: object
                  properties:
                    coveredResources:
                      type: array
                      items:
                        type: string
                      minItems: 1
                      maxItems: 64
                    flavors:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          resources:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                nominalQuota:
                                  x-kubernetes-preserve-unknown-fields: true
                                borrowingLimit:
                                  x-kubernetes-preserve-unknown-fields: true
                                lendingLimit:
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - name
                              - nominalQuota
                            maxItems: 64
                        required:
                        - name
                        - resources
                      minItems: 1
                      maxItems: 64
                  required:
                  - coveredResources
                  - flavors
                maxItems: 16
              fairSharing:
                type: object
                properties:
                  weight:
                    x-kubernetes-preserve-unknown-fields: true
                    default: 1
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadpriorityclasses.kueue.x-k8s.io
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: WorkloadPriorityClass
    plural: workloadpriorityclasses
    shortNames:
    - wpc
  versions:
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          value:
            type: integer
            format: int32
          description:
            type: string
    additionalPrinterColumns:
    - name: Value
      type: integer
      jsonPath: .value
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          value:
            type: integer
            format: int32
          description:
            type: string
    additionalPrinterColumns:
    - name: Value
      type: integer
      jsonPath: .value
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: topologies.kueue.x-k8s.io
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: Topology
    plural: topologies
    shortNames:
    - topo
  versions:
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              levels:
                type: array
                items:
                  type: object
                  properties:
                    nodeLabel:
                      type: string
                  required:
                  - nodeLabel
                minItems: 1
                maxItems: 16
            required:
            - levels
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              levels:
                type: array
                items:
                  type: object
                  properties:
                    nodeLabel:
                      type: string
                  required:
                  - nodeLabel
                minItems: 1
                maxItems: 16
            required:
            - levels
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloads.kueue.x-k8s.io
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kueue.x-k8s.io
  scope: Namespaced
  names:
    kind: Workload
    plural: workloads
    shortNames:
    - kwl
    - kueueworkload
    - kueueworkloads
  versions:
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              podSets:
                type: array
                items:
                  type: object
                  properties:
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.PodTemplateSpec
                    name:
                      type: string
                      default: main
                    count:
                      type: integer
                      format: int32
                      default: 1
                    minCount:
                      type: integer
                      format: int32
                    topologyRequest:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - template
              queueName:
                type: string
              active:
                type: boolean
                default: true
              priority:
                type: integer
                format: int32
              priorityClassRef:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              priorityClassName:
                type: string
              priorityClassSource:
                type: string
                default: ''
              maximumExecutionTimeSeconds:
                type: integer
                minimum: 1
                format: int32
              preemptionGates:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            properties:
              admission:
                type: object
                properties:
                  clusterQueue:
                    type: string
                x-kubernetes-preserve-unknown-fields: true
              admissionChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    state:
                      type: string
                      enum:
                      - Pending
                      - Ready
                      - Retry
                      - Rejected
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
                      format: date-time
                    requeueAfterSeconds:
                      type: integer
                      format: int32
                    retryCount:
                      type: integer
                      format: int32
                    podSetUpdates:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                          nodeSelector:
                            type: object
                            additionalProperties:
                              type: string
                          tolerations:
                            type: array
                            items:
                              type: object
                              properties:
                                key:
                                  type: string
                                operator:
                                  type: string
                                value:
                                  type: string
                                effect:
                                  type: string
                                tolerationSeconds:
                                  type: integer
                  required:
                  - name
                  - state
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Queue
      type: string
      jsonPath: .spec.queueName
    - name: Reserved in
      type: string
      jsonPath: .status.admission.clusterQueue
    - name: Admitted
      type: string
      jsonPath: .status.conditions[?(@.type=='Admitted')].status
    - name: Finished
      type: string
      jsonPath: .status.conditions[?(@.type=='Finished')].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    selectableFields:
    - jsonPath: .status.admission.clusterQueue
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              podSets:
                type: array
                items:
                  type: object
                  properties:
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.PodTemplateSpec
                    name:
                      type: string
                      default: main
                    count:
                      type: integer
                      format: int32
                      default: 1
                    minCount:
                      type: integer
                      format: int32
                    topologyRequest:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - template
              queueName:
                type: string
              active:
                type: boolean
                default: true
              priority:
                type: integer
                format: int32
              priorityClassRef:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              priorityClassName:
                type: string
              priorityClassSource:
                type: string
                default: ''
              maximumExecutionTimeSeconds:
                type: integer
                minimum: 1
                format: int32
              preemptionGates:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            properties:
              admission:
                type: object
                properties:
                  clusterQueue:
                    type: string
                x-kubernetes-preserve-unknown-fields: true
              admissionChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    state:
                      type: string
                      enum:
                      - Pending
                      - Ready
                      - Retry
                      - Rejected
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
                      format: date-time
                    requeueAfterSeconds:
                      type: integer
                      format: int32
                    retryCount:
                      type: integer
                      format: int32
                    podSetUpdates:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                          nodeSelector:
                            type: object
                            additionalProperties:
                              type: string
                          tolerations:
                            type: array
                            items:
                              type: object
                              properties:
                                key:
                                  type: string
                                operator:
                                  type: string
                                value:
                                  type: string
                                effect:
                                  type: string
                                tolerationSeconds:
                                  type: integer
                  required:
                  - name
                  - state
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Queue
      type: string
      jsonPath: .spec.queueName
    - name: Reserved in
      type: string
      jsonPath: .status.admission.clusterQueue
    - name: Admitted
      type: string
      jsonPath: .status.conditions[?(@.type=='Admitted')].status
    - name: Finished
      type: string
      jsonPath: .status.conditions[?(@.type=='Finished')].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    selectableFields:
    - jsonPath: .status.admission.clusterQueue
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queuepolicies.gangline.dev
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: gangline.dev
  scope: Cluster
  names:
    kind: QueuePolicy
    plural: queuepolicies
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              fairBetweenUsers:
                type: boolean
              perUser:
                type: object
                properties:
                  maxResources:
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                  maxWaiting:
                    type: integer
                    minimum: 1
              allowedPriorityClasses:
                type: array
                items:
                  type: string
              protectedPriorityClasses:
                type: array
                items:
                  type: string
              defaultRunTime:
                type: string
              maxRunTime:
                type: string
              minRunTime:
                type: string
              usageHalfLife:
                type: string
              idleTimeout:
                type: string
    additionalPrinterColumns:
    - name: Fair
      type: boolean
      jsonPath: .spec.fairBetweenUsers
    - name: Max-Waiting
      type: integer
      jsonPath: .spec.perUser.maxWaiting
    - name: Max-Run-Time
      type: string
      jsonPath: .spec.maxRunTime
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reservations.gangline.dev
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: gangline.dev
  scope: Cluster
  names:
    kind: Reservation
    plural: reservations
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              start:
                type: string
                format: date-time
              duration:
                type: string
              nodeSelector:
                type: object
                additionalProperties:
                  type: string
              resources:
                type: object
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
              clusterQueues:
                type: array
                items:
                  type: string
            required:
            - start
            - duration
            - nodeSelector
          status:
            type: object
            properties:
              nodes:
                type: integer
              chosen:
                type: object
                additionalProperties:
                  type: object
                  additionalProperties:
                    type: string
              problem:
                type: string
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Start
      type: string
      jsonPath: .spec.start
    - name: Duration
      type: string
      jsonPath: .spec.duration
    - name: Nodes
      type: integer
      jsonPath: .status.nodes
    - name: Problem
      type: string
      jsonPath: .status.problem
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: forecasts.gangline.dev
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: gangline.dev
  scope: Namespaced
  names:
    kind: Forecast
    plural: forecasts
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              jobs:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 20
          status:
            type: object
            properties:
              asOf:
                type: number
              estimates:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    expected:
                      type: number
                    latest:
                      type: number
                    waitsFor:
                      type: array
                      items:
                        type: string
              unknown:
                type: string
                enum:
                - NoGround
                - TooFarBack
              obstacles:
                type: object
                additionalProperties:
                  type: string
              successors:
                type: array
                items:
                  type: string
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: admissionchecks.kueue.x-k8s.io
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: AdmissionCheck
    plural: admissionchecks
    shortNames:
    - ac
  versions:
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              controllerName:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              parameters:
                type: object
                properties:
                  apiGroup:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                required:
                - apiGroup
                - kind
                - name
              retryDelayMinutes:
                type: integer
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Controller
      type: string
      jsonPath: .spec.controllerName
    - name: Active
      type: string
      jsonPath: .status.conditions[?(@.type=='Active')].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              controllerName:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              parameters:
                type: object
                properties:
                  apiGroup:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                required:
                - apiGroup
                - kind
                - name
              retryDelayMinutes:
                type: integer
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Controller
      type: string
      jsonPath: .spec.controllerName
    - name: Active
      type: string
      jsonPath: .status.conditions[?(@.type=='Active')].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: provisioningrequestconfigs.kueue.x-k8s.io
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: ProvisioningRequestConfig
    plural: provisioningrequestconfigs
    shortNames:
    - prc
  versions:
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              provisioningClassName:
                type: string
              parameters:
                type: object
                additionalProperties:
                  type: string
              managedResources:
                type: array
                items:
                  type: string
              retryStrategy:
                type: object
                properties:
                  backoffLimitCount:
                    type: integer
                    format: int32
                    default: 3
                  backoffBaseSeconds:
                    type: integer
                    format: int32
                    default: 60
                  backoffMaxSeconds:
                    type: integer
                    format: int32
                    default: 1800
                default: {}
              podSetMergePolicy:
                type: string
                enum:
                - IdenticalPodTemplates
                - IdenticalWorkloadSchedulingRequirements
              podSetUpdates:
                type: object
                properties:
                  nodeSelector:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                        valueFromProvisioningClassDetail:
                          type: string
                      required:
                      - key
                      - valueFromProvisioningClassDetail
                    maxItems: 8
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              provisioningClassName:
                type: string
              parameters:
                type: object
                additionalProperties:
                  type: string
              managedResources:
                type: array
                items:
                  type: string
              retryStrategy:
                type: object
                properties:
                  backoffLimitCount:
                    type: integer
                    format: int32
                    default: 3
                  backoffBaseSeconds:
                    type: integer
                    format: int32
                    default: 60
                  backoffMaxSeconds:
                    type: integer
                    format: int32
                    default: 1800
                default: {}
              podSetMergePolicy:
                type: string
                enum:
                - IdenticalPodTemplates
                - IdenticalWorkloadSchedulingRequirements
              podSetUpdates:
                type: object
                properties:
                  nodeSelector:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                        valueFromProvisioningClassDetail:
                          type: string
                      required:
                      - key
                      - valueFromProvisioningClassDetail
                    maxItems: 8
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: multikueueclusters.kueue.x-k8s.io
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: MultiKueueCluster
    plural: multikueueclusters
    shortNames:
    - mkc
  versions:
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              kubeConfig:
                type: object
                properties:
                  location:
                    type: string
                  locationType:
                    type: string
                    enum:
                    - Path
                    - Secret
                    default: Secret
                required:
                - location
              clusterProfileRef:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              clusterSource:
                type: object
                properties:
                  kubeConfig:
                    type: object
                    properties:
                      location:
                        type: string
                      locationType:
                        type: string
                        enum:
                        - Path
                        - Secret
                        default: Secret
                    required:
                    - location
                  clusterProfileRef:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Active
      type: string
      jsonPath: .status.conditions[?(@.type=='Active')].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              kubeConfig:
                type: object
                properties:
                  location:
                    type: string
                  locationType:
                    type: string
                    enum:
                    - Path
                    - Secret
                    default: Secret
                required:
                - location
              clusterProfileRef:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              clusterSource:
                type: object
                properties:
                  kubeConfig:
                    type: object
                    properties:
                      location:
                        type: string
                      locationType:
                        type: string
                        enum:
                        - Path
                        - Secret
                        default: Secret
                    required:
                    - location
                  clusterProfileRef:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Active
      type: string
      jsonPath: .status.conditions[?(@.type=='Active')].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: multikueueconfigs.kueue.x-k8s.io
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kueue.x-k8s.io
  scope: Cluster
  names:
    kind: MultiKueueConfig
    plural: multikueueconfigs
    shortNames:
    - mkconf
  versions:
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              clusters:
                type: array
                items:
                  type: string
                minItems: 1
                maxItems: 20
              quotaManagement:
                type: string
                enum:
                - Automated
                - Manual
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              clusters:
                type: array
                items:
                  type: string
                minItems: 1
                maxItems: 20
              quotaManagement:
                type: string
                enum:
                - Automated
                - Manual
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: lookups.gangline.dev
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: gangline.dev
  scope: Namespaced
  names:
    kind: Lookup
    plural: lookups
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              job:
                type: string
              pod:
                type: string
              container:
                type: string
              previous:
                type: boolean
              tail:
                type: integer
                minimum: 0
              offset:
                type: integer
                minimum: 0
              wait:
                type: boolean
              seen:
                type: string
            required:
            - job
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: quotasubtrees.quota.codeflare.dev
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: quota.codeflare.dev
  scope: Namespaced
  names:
    kind: QuotaSubtree
    plural: quotasubtrees
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              parent:
                type: string
              children:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    quotas:
                      type: object
                      properties:
                        requests:
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                        hardLimit:
                          type: boolean
                        disabled:
                          type: boolean
                    namespace:
                      type: string
                    path:
                      type: string
              parentNamespace:
                type: string
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Tree
      type: string
      jsonPath: .metadata.labels.tree
    - name: Parent
      type: string
      jsonPath: .spec.parent
    - name: Active
      type: string
      jsonPath: .status.conditions[?(@.type=='Active')].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodehealths.gangline.dev
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: gangline.dev
  scope: Cluster
  names:
    kind: NodeHealth
    plural: nodehealths
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              released:
                type: integer
          status:
            type: object
            properties:
              evidence:
                type: array
                items:
                  type: object
                  properties:
                    job:
                      type: string
                    uid:
                      type: string
                    fault:
                      type: string
                    at:
                      type: number
                    message:
                      type: string
                    program:
                      type: string
                    gpus:
                      type: boolean
                    ran:
                      type: integer
                    confirmed:
                      type: boolean
                  required:
                  - job
                  - uid
                  - fault
                  - at
                  - message
              since:
                type: number
              quarantines:
                type: integer
              quarantinedUntil:
                type: string
              lastBegan:
                type: number
              lastSeconds:
                type: integer
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Quarantined-Until
      type: string
      jsonPath: .status.quarantinedUntil
    - name: Quarantines
      type: integer
      jsonPath: .status.quarantines
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rayclusters.ray.io
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: ray.io
  scope: Namespaced
  names:
    kind: RayCluster
    plural: rayclusters
    categories:
    - all
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              headGroupSpec:
                type: object
                properties:
                  template:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    title: io.k8s.api.core.v1.PodTemplateSpec
                  rayStartParams:
                    type: object
                    additionalProperties:
                      type: string
                  resources:
                    type: object
                    additionalProperties:
                      type: string
                  labels:
                    type: object
                    additionalProperties:
                      type: string
                  serviceType:
                    type: string
                  headService:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    title: io.k8s.api.core.v1.Service
                  enableIngress:
                    type: boolean
                  ingressOptions:
                    type: object
                    properties:
                      host:
                        type: string
                      path:
                        type: string
                      pathType:
                        type: string
                        enum:
                        - Exact
                        - ImplementationSpecific
                        - Prefix
                      tls:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                required:
                - template
              workerGroupSpecs:
                type: array
                items:
                  type: object
                  properties:
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.PodTemplateSpec
                    rayStartParams:
                      type: object
                      additionalProperties:
                        type: string
                    resources:
                      type: object
                      additionalProperties:
                        type: string
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    groupName:
                      type: string
                    replicas:
                      type: integer
                      format: int32
                      default: 0
                    minReplicas:
                      type: integer
                      format: int32
                      default: 0
                    maxReplicas:
                      type: integer
                      format: int32
                      default: 2147483647
                    numOfHosts:
                      type: integer
                      format: int32
                      default: 1
                    priority:
                      type: integer
                      format: int32
                      default: 0
                    idleTimeoutSeconds:
                      type: integer
                      format: int32
                    suspend:
                      type: boolean
                    scaleStrategy:
                      type: object
                      properties:
                        workersToDelete:
                          type: array
                          items:
                            type: string
                  required:
                  - template
                  - groupName
              rayVersion:
                type: string
              suspend:
                type: boolean
              managedBy:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              headServiceAnnotations:
                type: object
                additionalProperties:
                  type: string
              enableInTreeAutoscaling:
                type: boolean
              autoscalerOptions:
                type: object
                properties:
                  version:
                    type: string
                    enum:
                    - v1
                    - v2
                  idleTimeoutSeconds:
                    type: integer
                    minimum: 0
                    format: int32
                  upscalingMode:
                    type: string
                    enum:
                    - Aggressive
                    - Conservative
                    - Default
                  image:
                    type: string
                  imagePullPolicy:
                    type: string
                  command:
                    type: array
                    items:
                      type: string
                  args:
                    type: array
                    items:
                      type: string
                  resources:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    title: io.k8s.api.core.v1.ResourceRequirements
                  securityContext:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    title: io.k8s.api.core.v1.SecurityContext
                  env:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.EnvVar
                  envFrom:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.EnvFromSource
                  volumeMounts:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.VolumeMount
              authOptions:
                type: object
                properties:
                  mode:
                    type: string
                    enum:
                    - disabled
                    - token
                  secretName:
                    type: string
                  enableK8sTokenAuth:
                    type: boolean
              gcsFaultToleranceOptions:
                type: object
                properties:
                  backend:
                    type: string
                    enum:
                    - redis
                    - rocksdb
                  redisAddress:
                    type: string
                  redisUsername:
                    type: object
                    properties:
                      value:
                        type: string
                      valueFrom:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.EnvVarSource
                  redisPassword:
                    type: object
                    properties:
                      value:
                        type: string
                      valueFrom:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.EnvVarSource
                  externalStorageNamespace:
                    type: string
                  storage:
                    type: object
                    properties:
                      claimName:
                        type: string
                      size:
                        x-kubernetes-preserve-unknown-fields: true
                      storageClassName:
                        type: string
                      accessModes:
                        type: array
                        items:
                          type: string
                      subPath:
                        type: string
                      deletionPolicy:
                        type: string
                        enum:
                        - DeleteWithCluster
                        - Retain
              upgradeStrategy:
                type: object
                properties:
                  type:
                    type: string
                    enum:
                    - None
                    - Recreate
              historyServerOptions:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              networkPolicy:
                type: object
                properties:
                  mode:
                    type: string
                    enum:
                    - DenyAll
                    - DenyAllEgress
                    - DenyAllIngress
                    default: DenyAll
                  head:
                    type: object
                    properties:
                      ingressRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      egressRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                  worker:
                    type: object
                    properties:
                      ingressRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      egressRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                  workerGroups:
                    type: array
                    items:
                      type: object
                      properties:
                        ingressRules:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        egressRules:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        groupName:
                          type: string
                      required:
                      - groupName
              tlsOptions:
                type: object
                properties:
                  enabled:
                    type: boolean
            required:
            - headGroupSpec
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: desired workers
      type: integer
      jsonPath: .status.desiredWorkerReplicas
    - name: available workers
      type: integer
      jsonPath: .status.availableWorkerReplicas
    - name: cpus
      type: string
      jsonPath: .status.desiredCPU
    - name: memory
      type: string
      jsonPath: .status.desiredMemory
    - name: gpus
      type: string
      jsonPath: .status.desiredGPU
    - name: tpus
      type: string
      jsonPath: .status.desiredTPU
      priority: 1
    - name: status
      type: string
      jsonPath: .status.state
    - name: age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: head pod IP
      type: string
      jsonPath: .status.head.podIP
      priority: 1
    - name: head service IP
      type: string
      jsonPath: .status.head.serviceIP
      priority: 1
  - name: v1alpha1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              headGroupSpec:
                type: object
                properties:
                  template:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    title: io.k8s.api.core.v1.PodTemplateSpec
                  rayStartParams:
                    type: object
                    additionalProperties:
                      type: string
                  resources:
                    type: object
                    additionalProperties:
                      type: string
                  labels:
                    type: object
                    additionalProperties:
                      type: string
                  serviceType:
                    type: string
                  headService:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    title: io.k8s.api.core.v1.Service
                  enableIngress:
                    type: boolean
                  ingressOptions:
                    type: object
                    properties:
                      host:
                        type: string
                      path:
                        type: string
                      pathType:
                        type: string
                        enum:
                        - Exact
                        - ImplementationSpecific
                        - Prefix
                      tls:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                required:
                - template
              workerGroupSpecs:
                type: array
                items:
                  type: object
                  properties:
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.PodTemplateSpec
                    rayStartParams:
                      type: object
                      additionalProperties:
                        type: string
                    resources:
                      type: object
                      additionalProperties:
                        type: string
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    groupName:
                      type: string
                    replicas:
                      type: integer
                      format: int32
                      default: 0
                    minReplicas:
                      type: integer
                      format: int32
                      default: 0
                    maxReplicas:
                      type: integer
                      format: int32
                      default: 2147483647
                    numOfHosts:
                      type: integer
                      format: int32
                      default: 1
                    priority:
                      type: integer
                      format: int32
                      default: 0
                    idleTimeoutSeconds:
                      type: integer
                      format: int32
                    suspend:
                      type: boolean
                    scaleStrategy:
                      type: object
                      properties:
                        workersToDelete:
                          type: array
                          items:
                            type: string
                  required:
                  - template
                  - groupName
              rayVersion:
                type: string
              suspend:
                type: boolean
              managedBy:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              headServiceAnnotations:
                type: object
                additionalProperties:
                  type: string
              enableInTreeAutoscaling:
                type: boolean
              autoscalerOptions:
                type: object
                properties:
                  version:
                    type: string
                    enum:
                    - v1
                    - v2
                  idleTimeoutSeconds:
                    type: integer
                    minimum: 0
                    format: int32
                  upscalingMode:
                    type: string
                    enum:
                    - Aggressive
                    - Conservative
                    - Default
                  image:
                    type: string
                  imagePullPolicy:
                    type: string
                  command:
                    type: array
                    items:
                      type: string
                  args:
                    type: array
                    items:
                      type: string
                  resources:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    title: io.k8s.api.core.v1.ResourceRequirements
                  securityContext:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    title: io.k8s.api.core.v1.SecurityContext
                  env:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.EnvVar
                  envFrom:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.EnvFromSource
                  volumeMounts:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.VolumeMount
              authOptions:
                type: object
                properties:
                  mode:
                    type: string
                    enum:
                    - disabled
                    - token
                  secretName:
                    type: string
                  enableK8sTokenAuth:
                    type: boolean
              gcsFaultToleranceOptions:
                type: object
                properties:
                  backend:
                    type: string
                    enum:
                    - redis
                    - rocksdb
                  redisAddress:
                    type: string
                  redisUsername:
                    type: object
                    properties:
                      value:
                        type: string
                      valueFrom:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.EnvVarSource
                  redisPassword:
                    type: object
                    properties:
                      value:
                        type: string
                      valueFrom:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.EnvVarSource
                  externalStorageNamespace:
                    type: string
                  storage:
                    type: object
                    properties:
                      claimName:
                        type: string
                      size:
                        x-kubernetes-preserve-unknown-fields: true
                      storageClassName:
                        type: string
                      accessModes:
                        type: array
                        items:
                          type: string
                      subPath:
                        type: string
                      deletionPolicy:
                        type: string
                        enum:
                        - DeleteWithCluster
                        - Retain
              upgradeStrategy:
                type: object
                properties:
                  type:
                    type: string
                    enum:
                    - None
                    - Recreate
              historyServerOptions:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              networkPolicy:
                type: object
                properties:
                  mode:
                    type: string
                    enum:
                    - DenyAll
                    - DenyAllEgress
                    - DenyAllIngress
                    default: DenyAll
                  head:
                    type: object
                    properties:
                      ingressRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      egressRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                  worker:
                    type: object
                    properties:
                      ingressRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      egressRules:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                  workerGroups:
                    type: array
                    items:
                      type: object
                      properties:
                        ingressRules:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        egressRules:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        groupName:
                          type: string
                      required:
                      - groupName
              tlsOptions:
                type: object
                properties:
                  enabled:
                    type: boolean
            required:
            - headGroupSpec
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: desired workers
      type: integer
      jsonPath: .status.desiredWorkerReplicas
    - name: available workers
      type: integer
      jsonPath: .status.availableWorkerReplicas
    - name: cpus
      type: string
      jsonPath: .status.desiredCPU
    - name: memory
      type: string
      jsonPath: .status.desiredMemory
    - name: gpus
      type: string
      jsonPath: .status.desiredGPU
    - name: tpus
      type: string
      jsonPath: .status.desiredTPU
      priority: 1
    - name: status
      type: string
      jsonPath: .status.state
    - name: age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: head pod IP
      type: string
      jsonPath: .status.head.podIP
      priority: 1
    - name: head service IP
      type: string
      jsonPath: .status.head.serviceIP
      priority: 1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rayjobs.ray.io
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: ray.io
  scope: Namespaced
  names:
    kind: RayJob
    plural: rayjobs
    categories:
    - all
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              entrypoint:
                type: string
              rayClusterSpec:
                type: object
                properties:
                  headGroupSpec:
                    type: object
                    properties:
                      template:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.PodTemplateSpec
                      rayStartParams:
                        type: object
                        additionalProperties:
                          type: string
                      resources:
                        type: object
                        additionalProperties:
                          type: string
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                      serviceType:
                        type: string
                      headService:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.Service
                      enableIngress:
                        type: boolean
                      ingressOptions:
                        type: object
                        properties:
                          host:
                            type: string
                          path:
                            type: string
                          pathType:
                            type: string
                            enum:
                            - Exact
                            - ImplementationSpecific
                            - Prefix
                          tls:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                    required:
                    - template
                  workerGroupSpecs:
                    type: array
                    items:
                      type: object
                      properties:
                        template:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.PodTemplateSpec
                        rayStartParams:
                          type: object
                          additionalProperties:
                            type: string
                        resources:
                          type: object
                          additionalProperties:
                            type: string
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                        groupName:
                          type: string
                        replicas:
                          type: integer
                          format: int32
                          default: 0
                        minReplicas:
                          type: integer
                          format: int32
                          default: 0
                        maxReplicas:
                          type: integer
                          format: int32
                          default: 2147483647
                        numOfHosts:
                          type: integer
                          format: int32
                          default: 1
                        priority:
                          type: integer
                          format: int32
                          default: 0
                        idleTimeoutSeconds:
                          type: integer
                          format: int32
                        suspend:
                          type: boolean
                        scaleStrategy:
                          type: object
                          properties:
                            workersToDelete:
                              type: array
                              items:
                                type: string
                      required:
                      - template
                      - groupName
                  rayVersion:
                    type: string
                  suspend:
                    type: boolean
                  managedBy:
                    type: string
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: is immutable
                  headServiceAnnotations:
                    type: object
                    additionalProperties:
                      type: string
                  enableInTreeAutoscaling:
                    type: boolean
                  autoscalerOptions:
                    type: object
                    properties:
                      version:
                        type: string
                        enum:
                        - v1
                        - v2
                      idleTimeoutSeconds:
                        type: integer
                        minimum: 0
                        format: int32
                      upscalingMode:
                        type: string
                        enum:
                        - Aggressive
                        - Conservative
                        - Default
                      image:
                        type: string
                      imagePullPolicy:
                        type: string
                      command:
                        type: array
                        items:
                          type: string
                      args:
                        type: array
                        items:
                          type: string
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.ResourceRequirements
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.SecurityContext
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.EnvVar
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.EnvFromSource
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.VolumeMount
                  authOptions:
                    type: object
                    properties:
                      mode:
                        type: string
                        enum:
                        - disabled
                        - token
                      secretName:
                        type: string
                      enableK8sTokenAuth:
                        type: boolean
                  gcsFaultToleranceOptions:
                    type: object
                    properties:
                      backend:
                        type: string
                        enum:
                        - redis
                        - rocksdb
                      redisAddress:
                        type: string
                      redisUsername:
                        type: object
                        properties:
                          value:
                            type: string
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            title: io.k8s.api.core.v1.EnvVarSource
                      redisPassword:
                        type: object
                        properties:
                          value:
                            type: string
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            title: io.k8s.api.core.v1.EnvVarSource
                      externalStorageNamespace:
                        type: string
                      storage:
                        type: object
                        properties:
                          claimName:
                            type: string
                          size:
                            x-kubernetes-preserve-unknown-fields: true
                          storageClassName:
                            type: string
                          accessModes:
                            type: array
                            items:
                              type: string
                          subPath:
                            type: string
                          deletionPolicy:
                            type: string
                            enum:
                            - DeleteWithCluster
                            - Retain
                  upgradeStrategy:
                    type: object
                    properties:
                      type:
                        type: string
                        enum:
                        - None
                        - Recreate
                  historyServerOptions:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  networkPolicy:
                    type: object
                    properties:
                      mode:
                        type: string
                        enum:
                        - DenyAll
                        - DenyAllEgress
                        - DenyAllIngress
                        default: DenyAll
                      head:
                        type: object
                        properties:
                          ingressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          egressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                      worker:
                        type: object
                        properties:
                          ingressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          egressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                      workerGroups:
                        type: array
                        items:
                          type: object
                          properties:
                            ingressRules:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            egressRules:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            groupName:
                              type: string
                          required:
                          - groupName
                  tlsOptions:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                required:
                - headGroupSpec
              clusterSelector:
                type: object
                additionalProperties:
                  type: string
              submissionMode:
                type: string
                enum:
                - K8sJobMode
                - HTTPMode
                - SidecarMode
                - InteractiveMode
                default: K8sJobMode
              jobId:
                type: string
              runtimeEnvYAML:
                type: string
              metadata:
                type: object
                additionalProperties:
                  type: string
              entrypointNumCpus:
                type: number
              entrypointNumGpus:
                type: number
              entrypointResources:
                type: string
              submitterPodTemplate:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                title: io.k8s.api.core.v1.PodTemplateSpec
              submitterConfig:
                type: object
                properties:
                  backoffLimit:
                    type: integer
                    format: int32
              suspend:
                type: boolean
              managedBy:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              backoffLimit:
                type: integer
                format: int32
                default: 0
              activeDeadlineSeconds:
                type: integer
                format: int32
              preRunningDeadlineSeconds:
                type: integer
                minimum: 1
                format: int32
              shutdownAfterJobFinishes:
                type: boolean
              ttlSecondsAfterFinished:
                type: integer
                format: int32
                default: 0
              deletionStrategy:
                type: object
                properties:
                  deletionRules:
                    type: array
                    items:
                      type: object
                      properties:
                        policy:
                          type: string
                          enum:
                          - DeleteSelf
                          - DeleteCluster
                          - DeleteWorkers
                          - DeleteNone
                        condition:
                          type: object
                          properties:
                            jobStatus:
                              type: string
                              enum:
                              - FAILED
                              - SUCCEEDED
                            jobDeploymentStatus:
                              type: string
                              enum:
                              - Failed
                            ttlSeconds:
                              type: integer
                              minimum: 0
                              format: int32
                              default: 0
                      required:
                      - policy
                      - condition
                  onSuccess:
                    type: object
                    properties:
                      policy:
                        type: string
                        enum:
                        - DeleteSelf
                        - DeleteCluster
                        - DeleteWorkers
                        - DeleteNone
                  onFailure:
                    type: object
                    properties:
                      policy:
                        type: string
                        enum:
                        - DeleteSelf
                        - DeleteCluster
                        - DeleteWorkers
                        - DeleteNone
          status:
            type: object
            properties:
              succeeded:
                type: integer
                format: int32
                default: 0
              failed:
                type: integer
                format: int32
                default: 0
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: job status
      type: string
      jsonPath: .status.jobStatus
    - name: deployment status
      type: string
      jsonPath: .status.jobDeploymentStatus
    - name: ray cluster name
      type: string
      jsonPath: .status.rayClusterName
    - name: start time
      type: string
      jsonPath: .status.startTime
    - name: end time
      type: string
      jsonPath: .status.endTime
    - name: age
      type: date
      jsonPath: .metadata.creationTimestamp
  - name: v1alpha1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              entrypoint:
                type: string
              rayClusterSpec:
                type: object
                properties:
                  headGroupSpec:
                    type: object
                    properties:
                      template:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.PodTemplateSpec
                      rayStartParams:
                        type: object
                        additionalProperties:
                          type: string
                      resources:
                        type: object
                        additionalProperties:
                          type: string
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                      serviceType:
                        type: string
                      headService:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.Service
                      enableIngress:
                        type: boolean
                      ingressOptions:
                        type: object
                        properties:
                          host:
                            type: string
                          path:
                            type: string
                          pathType:
                            type: string
                            enum:
                            - Exact
                            - ImplementationSpecific
                            - Prefix
                          tls:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                    required:
                    - template
                  workerGroupSpecs:
                    type: array
                    items:
                      type: object
                      properties:
                        template:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.PodTemplateSpec
                        rayStartParams:
                          type: object
                          additionalProperties:
                            type: string
                        resources:
                          type: object
                          additionalProperties:
                            type: string
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                        groupName:
                          type: string
                        replicas:
                          type: integer
                          format: int32
                          default: 0
                        minReplicas:
                          type: integer
                          format: int32
                          default: 0
                        maxReplicas:
                          type: integer
                          format: int32
                          default: 2147483647
                        numOfHosts:
                          type: integer
                          format: int32
                          default: 1
                        priority:
                          type: integer
                          format: int32
                          default: 0
                        idleTimeoutSeconds:
                          type: integer
                          format: int32
                        suspend:
                          type: boolean
                        scaleStrategy:
                          type: object
                          properties:
                            workersToDelete:
                              type: array
                              items:
                                type: string
                      required:
                      - template
                      - groupName
                  rayVersion:
                    type: string
                  suspend:
                    type: boolean
                  managedBy:
                    type: string
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: is immutable
                  headServiceAnnotations:
                    type: object
                    additionalProperties:
                      type: string
                  enableInTreeAutoscaling:
                    type: boolean
                  autoscalerOptions:
                    type: object
                    properties:
                      version:
                        type: string
                        enum:
                        - v1
                        - v2
                      idleTimeoutSeconds:
                        type: integer
                        minimum: 0
                        format: int32
                      upscalingMode:
                        type: string
                        enum:
                        - Aggressive
                        - Conservative
                        - Default
                      image:
                        type: string
                      imagePullPolicy:
                        type: string
                      command:
                        type: array
                        items:
                          type: string
                      args:
                        type: array
                        items:
                          type: string
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.ResourceRequirements
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.SecurityContext
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.EnvVar
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.EnvFromSource
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.VolumeMount
                  authOptions:
                    type: object
                    properties:
                      mode:
                        type: string
                        enum:
                        - disabled
                        - token
                      secretName:
                        type: string
                      enableK8sTokenAuth:
                        type: boolean
                  gcsFaultToleranceOptions:
                    type: object
                    properties:
                      backend:
                        type: string
                        enum:
                        - redis
                        - rocksdb
                      redisAddress:
                        type: string
                      redisUsername:
                        type: object
                        properties:
                          value:
                            type: string
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            title: io.k8s.api.core.v1.EnvVarSource
                      redisPassword:
                        type: object
                        properties:
                          value:
                            type: string
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            title: io.k8s.api.core.v1.EnvVarSource
                      externalStorageNamespace:
                        type: string
                      storage:
                        type: object
                        properties:
                          claimName:
                            type: string
                          size:
                            x-kubernetes-preserve-unknown-fields: true
                          storageClassName:
                            type: string
                          accessModes:
                            type: array
                            items:
                              type: string
                          subPath:
                            type: string
                          deletionPolicy:
                            type: string
                            enum:
                            - DeleteWithCluster
                            - Retain
                  upgradeStrategy:
                    type: object
                    properties:
                      type:
                        type: string
                        enum:
                        - None
                        - Recreate
                  historyServerOptions:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  networkPolicy:
                    type: object
                    properties:
                      mode:
                        type: string
                        enum:
                        - DenyAll
                        - DenyAllEgress
                        - DenyAllIngress
                        default: DenyAll
                      head:
                        type: object
                        properties:
                          ingressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          egressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                      worker:
                        type: object
                        properties:
                          ingressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          egressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                      workerGroups:
                        type: array
                        items:
                          type: object
                          properties:
                            ingressRules:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            egressRules:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            groupName:
                              type: string
                          required:
                          - groupName
                  tlsOptions:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                required:
                - headGroupSpec
              clusterSelector:
                type: object
                additionalProperties:
                  type: string
              submissionMode:
                type: string
                enum:
                - K8sJobMode
                - HTTPMode
                - SidecarMode
                - InteractiveMode
                default: K8sJobMode
              jobId:
                type: string
              runtimeEnvYAML:
                type: string
              metadata:
                type: object
                additionalProperties:
                  type: string
              entrypointNumCpus:
                type: number
              entrypointNumGpus:
                type: number
              entrypointResources:
                type: string
              submitterPodTemplate:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                title: io.k8s.api.core.v1.PodTemplateSpec
              submitterConfig:
                type: object
                properties:
                  backoffLimit:
                    type: integer
                    format: int32
              suspend:
                type: boolean
              managedBy:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              backoffLimit:
                type: integer
                format: int32
                default: 0
              activeDeadlineSeconds:
                type: integer
                format: int32
              preRunningDeadlineSeconds:
                type: integer
                minimum: 1
                format: int32
              shutdownAfterJobFinishes:
                type: boolean
              ttlSecondsAfterFinished:
                type: integer
                format: int32
                default: 0
              deletionStrategy:
                type: object
                properties:
                  deletionRules:
                    type: array
                    items:
                      type: object
                      properties:
                        policy:
                          type: string
                          enum:
                          - DeleteSelf
                          - DeleteCluster
                          - DeleteWorkers
                          - DeleteNone
                        condition:
                          type: object
                          properties:
                            jobStatus:
                              type: string
                              enum:
                              - FAILED
                              - SUCCEEDED
                            jobDeploymentStatus:
                              type: string
                              enum:
                              - Failed
                            ttlSeconds:
                              type: integer
                              minimum: 0
                              format: int32
                              default: 0
                      required:
                      - policy
                      - condition
                  onSuccess:
                    type: object
                    properties:
                      policy:
                        type: string
                        enum:
                        - DeleteSelf
                        - DeleteCluster
                        - DeleteWorkers
                        - DeleteNone
                  onFailure:
                    type: object
                    properties:
                      policy:
                        type: string
                        enum:
                        - DeleteSelf
                        - DeleteCluster
                        - DeleteWorkers
                        - DeleteNone
          status:
            type: object
            properties:
              succeeded:
                type: integer
                format: int32
                default: 0
              failed:
                type: integer
                format: int32
                default: 0
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pytorchjobs.kubeflow.org
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kubeflow.org
  scope: Namespaced
  names:
    kind: PyTorchJob
    plural: pytorchjobs
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              pytorchReplicaSpecs:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.PodTemplateSpec
                    replicas:
                      type: integer
                      format: int32
                    restartPolicy:
                      type: string
              runPolicy:
                type: object
                properties:
                  cleanPodPolicy:
                    type: string
                  ttlSecondsAfterFinished:
                    type: integer
                    format: int32
                  activeDeadlineSeconds:
                    type: integer
                  backoffLimit:
                    type: integer
                    format: int32
                  suspend:
                    type: boolean
                    default: false
                  managedBy:
                    type: string
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: is immutable
                  schedulingPolicy:
                    type: object
                    properties:
                      minAvailable:
                        type: integer
                        format: int32
                      minResources:
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                      queue:
                        type: string
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
                      priorityClass:
                        type: string
                      scheduleTimeoutSeconds:
                        type: integer
                        format: int32
                default: {}
              nprocPerNode:
                type: string
              elasticPolicy:
                type: object
                properties:
                  minReplicas:
                    type: integer
                    format: int32
                  maxReplicas:
                    type: integer
                    format: int32
                  maxRestarts:
                    type: integer
                    format: int32
                  metrics:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  nProcPerNode:
                    type: integer
                    format: int32
                  rdzvBackend:
                    type: string
                  rdzvHost:
                    type: string
                  rdzvPort:
                    type: integer
                    format: int32
                  rdzvId:
                    type: string
                  rdzvConf:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                        value:
                          type: string
                  standalone:
                    type: boolean
            required:
            - pytorchReplicaSpecs
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - rule: oldSelf.hasValue() || size(self.metadata.name) <= 54
          optionalOldSelf: true
          message: metadata.name may have at most 54 characters, since it begins the
            names of Services
    subresources:
      scale:
        specReplicasPath: .spec.pytorchReplicaSpecs.Worker.replicas
        statusReplicasPath: .status.replicaStatuses.Worker.active
        labelSelectorPath: .status.replicaStatuses.Worker.selector
      status: {}
    additionalPrinterColumns:
    - name: State
      type: string
      jsonPath: .status.conditions[-1:].type
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tfjobs.kubeflow.org
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kubeflow.org
  scope: Namespaced
  names:
    kind: TFJob
    plural: tfjobs
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              tfReplicaSpecs:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.PodTemplateSpec
                    replicas:
                      type: integer
                      format: int32
                    restartPolicy:
                      type: string
              runPolicy:
                type: object
                properties:
                  cleanPodPolicy:
                    type: string
                  ttlSecondsAfterFinished:
                    type: integer
                    format: int32
                  activeDeadlineSeconds:
                    type: integer
                  backoffLimit:
                    type: integer
                    format: int32
                  suspend:
                    type: boolean
                    default: false
                  managedBy:
                    type: string
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: is immutable
                  schedulingPolicy:
                    type: object
                    properties:
                      minAvailable:
                        type: integer
                        format: int32
                      minResources:
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                      queue:
                        type: string
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
                      priorityClass:
                        type: string
                      scheduleTimeoutSeconds:
                        type: integer
                        format: int32
                default: {}
              successPolicy:
                type: string
              enableDynamicWorker:
                type: boolean
            required:
            - tfReplicaSpecs
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - rule: oldSelf.hasValue() || size(self.metadata.name) <= 54
          optionalOldSelf: true
          message: metadata.name may have at most 54 characters, since it begins the
            names of Services
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: State
      type: string
      jsonPath: .status.conditions[-1:].type
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: xgboostjobs.kubeflow.org
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kubeflow.org
  scope: Namespaced
  names:
    kind: XGBoostJob
    plural: xgboostjobs
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              xgbReplicaSpecs:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.PodTemplateSpec
                    replicas:
                      type: integer
                      format: int32
                    restartPolicy:
                      type: string
              runPolicy:
                type: object
                properties:
                  cleanPodPolicy:
                    type: string
                  ttlSecondsAfterFinished:
                    type: integer
                    format: int32
                  activeDeadlineSeconds:
                    type: integer
                  backoffLimit:
                    type: integer
                    format: int32
                  suspend:
                    type: boolean
                    default: false
                  managedBy:
                    type: string
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: is immutable
                  schedulingPolicy:
                    type: object
                    properties:
                      minAvailable:
                        type: integer
                        format: int32
                      minResources:
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                      queue:
                        type: string
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
                      priorityClass:
                        type: string
                      scheduleTimeoutSeconds:
                        type: integer
                        format: int32
                default: {}
            required:
            - xgbReplicaSpecs
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - rule: oldSelf.hasValue() || size(self.metadata.name) <= 54
          optionalOldSelf: true
          message: metadata.name may have at most 54 characters, since it begins the
            names of Services
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: State
      type: string
      jsonPath: .status.conditions[-1:].type
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jaxjobs.kubeflow.org
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kubeflow.org
  scope: Namespaced
  names:
    kind: JAXJob
    plural: jaxjobs
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              jaxReplicaSpecs:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.PodTemplateSpec
                    replicas:
                      type: integer
                      format: int32
                    restartPolicy:
                      type: string
              runPolicy:
                type: object
                properties:
                  cleanPodPolicy:
                    type: string
                  ttlSecondsAfterFinished:
                    type: integer
                    format: int32
                  activeDeadlineSeconds:
                    type: integer
                  backoffLimit:
                    type: integer
                    format: int32
                  suspend:
                    type: boolean
                    default: false
                  managedBy:
                    type: string
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: is immutable
                  schedulingPolicy:
                    type: object
                    properties:
                      minAvailable:
                        type: integer
                        format: int32
                      minResources:
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                      queue:
                        type: string
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
                      priorityClass:
                        type: string
                      scheduleTimeoutSeconds:
                        type: integer
                        format: int32
                default: {}
            required:
            - jaxReplicaSpecs
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - rule: oldSelf.hasValue() || size(self.metadata.name) <= 54
          optionalOldSelf: true
          message: metadata.name may have at most 54 characters, since it begins the
            names of Services
    subresources:
      scale:
        specReplicasPath: .spec.jaxReplicaSpecs.Worker.replicas
        statusReplicasPath: .status.replicaStatuses.Worker.active
        labelSelectorPath: .status.replicaStatuses.Worker.selector
      status: {}
    additionalPrinterColumns:
    - name: State
      type: string
      jsonPath: .status.conditions[-1:].type
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: paddlejobs.kubeflow.org
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kubeflow.org
  scope: Namespaced
  names:
    kind: PaddleJob
    plural: paddlejobs
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              paddleReplicaSpecs:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.PodTemplateSpec
                    replicas:
                      type: integer
                      format: int32
                    restartPolicy:
                      type: string
              runPolicy:
                type: object
                properties:
                  cleanPodPolicy:
                    type: string
                  ttlSecondsAfterFinished:
                    type: integer
                    format: int32
                  activeDeadlineSeconds:
                    type: integer
                  backoffLimit:
                    type: integer
                    format: int32
                  suspend:
                    type: boolean
                    default: false
                  managedBy:
                    type: string
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: is immutable
                  schedulingPolicy:
                    type: object
                    properties:
                      minAvailable:
                        type: integer
                        format: int32
                      minResources:
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                      queue:
                        type: string
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
                      priorityClass:
                        type: string
                      scheduleTimeoutSeconds:
                        type: integer
                        format: int32
                default: {}
              elasticPolicy:
                type: object
                properties:
                  minReplicas:
                    type: integer
                    format: int32
                  maxReplicas:
                    type: integer
                    format: int32
                  maxRestarts:
                    type: integer
                    format: int32
                  metrics:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
            required:
            - paddleReplicaSpecs
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - rule: oldSelf.hasValue() || size(self.metadata.name) <= 54
          optionalOldSelf: true
          message: metadata.name may have at most 54 characters, since it begins the
            names of Services
    subresources:
      scale:
        specReplicasPath: .spec.paddleReplicaSpecs.Worker.replicas
        statusReplicasPath: .status.replicaStatuses.Worker.active
        labelSelectorPath: .status.replicaStatuses.Worker.selector
      status: {}
    additionalPrinterColumns:
    - name: State
      type: string
      jsonPath: .status.conditions[-1:].type
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobsets.jobset.x-k8s.io
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: jobset.x-k8s.io
  scope: Namespaced
  names:
    kind: JobSet
    plural: jobsets
  versions:
  - name: v1alpha2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              replicatedJobs:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.batch.v1.JobTemplateSpec
                    replicas:
                      type: integer
                      format: int32
                      default: 1
                    groupName:
                      type: string
                      default: default
                    dependsOn:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          status:
                            type: string
                            enum:
                            - Complete
                            - Ready
                        required:
                        - name
                        - status
                  required:
                  - name
                  - template
              network:
                type: object
                properties:
                  enableDNSHostnames:
                    type: boolean
                  publishNotReadyAddresses:
                    type: boolean
                  subdomain:
                    type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              successPolicy:
                type: object
                properties:
                  operator:
                    type: string
                    enum:
                    - All
                    - Any
                  targetReplicatedJobs:
                    type: array
                    items:
                      type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              failurePolicy:
                type: object
                properties:
                  maxRestarts:
                    type: integer
                    format: int32
                  restartStrategy:
                    type: string
                    enum:
                    - BlockingRecreate
                    - InPlaceRestart
                    - Recreate
                  rules:
                    type: array
                    items:
                      type: object
                      properties:
                        action:
                          type: string
                          enum:
                          - FailJobSet
                          - RestartJob
                          - RestartJobAndIgnoreMaxRestarts
                          - RestartJobSet
                          - RestartJobSetAndIgnoreMaxRestarts
                        name:
                          type: string
                        targetReplicatedJobs:
                          type: array
                          items:
                            type: string
                        onJobFailureReasons:
                          type: array
                          items:
                            type: string
                        onJobFailureMessagePatterns:
                          type: array
                          items:
                            type: string
                      required:
                      - action
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              startupPolicy:
                type: object
                properties:
                  startupPolicyOrder:
                    type: string
                    enum:
                    - AnyOrder
                    - InOrder
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              coordinator:
                type: object
                properties:
                  replicatedJob:
                    type: string
                  jobIndex:
                    type: integer
                  podIndex:
                    type: integer
                required:
                - replicatedJob
              volumeClaimPolicies:
                type: array
                items:
                  type: object
                  properties:
                    templates:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    retentionPolicy:
                      type: object
                      properties:
                        whenDeleted:
                          type: string
                          enum:
                          - Delete
                          - Retain
              suspend:
                type: boolean
              ttlSecondsAfterFinished:
                type: integer
                format: int32
              managedBy:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: TerminalState
      type: string
      jsonPath: .status.terminalState
    - name: Restarts
      type: integer
      jsonPath: .status.restarts
    - name: Completed
      type: string
      jsonPath: .status.conditions[?(@.type=="Completed")].status
    - name: Suspended
      type: boolean
      jsonPath: .spec.suspend
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trainjobs.trainer.kubeflow.org
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: trainer.kubeflow.org
  scope: Namespaced
  names:
    kind: TrainJob
    plural: trainjobs
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              runtimeRef:
                type: object
                properties:
                  name:
                    type: string
                  kind:
                    type: string
                    default: ClusterTrainingRuntime
                  apiGroup:
                    type: string
                    default: trainer.kubeflow.org
                required:
                - name
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              trainer:
                type: object
                properties:
                  image:
                    type: string
                  command:
                    type: array
                    items:
                      type: string
                  args:
                    type: array
                    items:
                      type: string
                  env:
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.EnvVar
                  numNodes:
                    type: integer
                    format: int32
                  numProcPerNode:
                    type: integer
                    format: int32
                  resourcesPerNode:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    title: io.k8s.api.core.v1.ResourceRequirements
              initializer:
                type: object
                properties:
                  dataset:
                    type: object
                    properties:
                      storageUri:
                        type: string
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.EnvVar
                      secretRef:
                        type: object
                        properties:
                          name:
                            type: string
                  model:
                    type: object
                    properties:
                      storageUri:
                        type: string
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.EnvVar
                      secretRef:
                        type: object
                        properties:
                          name:
                            type: string
              runtimePatches:
                type: array
                items:
                  type: object
                  properties:
                    manager:
                      type: string
                    time:
                      type: string
                    trainingRuntimeSpec:
                      type: object
                      properties:
                        template:
                          type: object
                          properties:
                            metadata:
                              type: object
                              properties:
                                labels:
                                  type: object
                                  additionalProperties:
                                    type: string
                                annotations:
                                  type: object
                                  additionalProperties:
                                    type: string
                            spec:
                              type: object
                              properties:
                                replicatedJobs:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      name:
                                        type: string
                                      template:
                                        type: object
                                        properties:
                                          metadata:
                                            type: object
                                            properties:
                                              labels:
                                                type: object
                                                additionalProperties:
                                                  type: string
                                              annotations:
                                                type: object
                                                additionalProperties:
                                                  type: string
                                          spec:
                                            type: object
                                            properties:
                                              template:
                                                type: object
                                                properties:
                                                  metadata:
                                                    type: object
                                                    properties:
                                                      labels:
                                                        type: object
                                                        additionalProperties:
                                                          type: string
                                                      annotations:
                                                        type: object
                                                        additionalProperties:
                                                          type: string
                                                  spec:
                                                    type: object
                                                    properties:
                                                      serviceAccountName:
                                                        type: string
                                                      volumes:
                                                        type: array
                                                        items:
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                          title: io.k8s.api.core.v1.Volume
                                                      imagePullSecrets:
                                                        type: array
                                                        items:
                                                          type: object
                                                          properties:
                                                            name:
                                                              type: string
                                                      securityContext:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                        title: io.k8s.api.core.v1.PodSecurityContext
                                                      nodeSelector:
                                                        type: object
                                                        additionalProperties:
                                                          type: string
                                                      affinity:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                        title: io.k8s.api.core.v1.Affinity
                                                      tolerations:
                                                        type: array
                                                        items:
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                          title: io.k8s.api.core.v1.Toleration
                                                      schedulingGates:
                                                        type: array
                                                        items:
                                                          type: object
                                                          properties:
                                                            name:
                                                              type: string
                                                      terminationGracePeriodSeconds:
                                                        type: integer
                                                      containers:
                                                        type: array
                                                        items:
                                                          type: object
                                                          properties:
                                                            name:
                                                              type: string
                                                            env:
                                                              type: array
                                                              items:
                                                                type: object
                                                                x-kubernetes-preserve-unknown-fields: true
                                                                title: io.k8s.api.core.v1.EnvVar
                                                            volumeMounts:
                                                              type: array
                                                              items:
                                                                type: object
                                                                x-kubernetes-preserve-unknown-fields: true
                                                                title: io.k8s.api.core.v1.VolumeMount
                                                            securityContext:
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                              title: io.k8s.api.core.v1.SecurityContext
                                                          required:
                                                          - name
                                                      initContainers:
                                                        type: array
                                                        items:
                                                          type: object
                                                          properties:
                                                            name:
                                                              type: string
                                                            env:
                                                              type: array
                                                              items:
                                                                type: object
                                                                x-kubernetes-preserve-unknown-fields: true
                                                                title: io.k8s.api.core.v1.EnvVar
                                                            volumeMounts:
                                                              type: array
                                                              items:
                                                                type: object
                                                                x-kubernetes-preserve-unknown-fields: true
                                                                title: io.k8s.api.core.v1.VolumeMount
                                                            securityContext:
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                              title: io.k8s.api.core.v1.SecurityContext
                                                          required:
                                                          - name
                                    required:
                                    - name
                  required:
                  - manager
              activeDeadlineSeconds:
                type: integer
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              suspend:
                type: boolean
                default: false
              managedBy:
                type: string
                default: trainer.kubeflow.org/trainjob-controller
            required:
            - runtimeRef
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: State
      type: string
      jsonPath: .status.conditions[-1:].type
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trainingruntimes.trainer.kubeflow.org
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: trainer.kubeflow.org
  scope: Namespaced
  names:
    kind: TrainingRuntime
    plural: trainingruntimes
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              template:
                type: object
                properties:
                  metadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    type: object
                    properties:
                      replicatedJobs:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                            template:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              title: io.k8s.api.batch.v1.JobTemplateSpec
                            replicas:
                              type: integer
                              format: int32
                              default: 1
                            groupName:
                              type: string
                              default: default
                            dependsOn:
                              type: array
                              items:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  status:
                                    type: string
                                    enum:
                                    - Complete
                                    - Ready
                                required:
                                - name
                                - status
                          required:
                          - name
                          - template
                      network:
                        type: object
                        properties:
                          enableDNSHostnames:
                            type: boolean
                          publishNotReadyAddresses:
                            type: boolean
                          subdomain:
                            type: string
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
                      successPolicy:
                        type: object
                        properties:
                          operator:
                            type: string
                            enum:
                            - All
                            - Any
                          targetReplicatedJobs:
                            type: array
                            items:
                              type: string
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
                      failurePolicy:
                        type: object
                        properties:
                          maxRestarts:
                            type: integer
                            format: int32
                          restartStrategy:
                            type: string
                            enum:
                            - BlockingRecreate
                            - InPlaceRestart
                            - Recreate
                          rules:
                            type: array
                            items:
                              type: object
                              properties:
                                action:
                                  type: string
                                  enum:
                                  - FailJobSet
                                  - RestartJob
                                  - RestartJobAndIgnoreMaxRestarts
                                  - RestartJobSet
                                  - RestartJobSetAndIgnoreMaxRestarts
                                name:
                                  type: string
                                targetReplicatedJobs:
                                  type: array
                                  items:
                                    type: string
                                onJobFailureReasons:
                                  type: array
                                  items:
                                    type: string
                                onJobFailureMessagePatterns:
                                  type: array
                                  items:
                                    type: string
                              required:
                              - action
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
                      startupPolicy:
                        type: object
                        properties:
                          startupPolicyOrder:
                            type: string
                            enum:
                            - AnyOrder
                            - InOrder
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
                      coordinator:
                        type: object
                        properties:
                          replicatedJob:
                            type: string
                          jobIndex:
                            type: integer
                          podIndex:
                            type: integer
                        required:
                        - replicatedJob
                      volumeClaimPolicies:
                        type: array
                        items:
                          type: object
                          properties:
                            templates:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            retentionPolicy:
                              type: object
                              properties:
                                whenDeleted:
                                  type: string
                                  enum:
                                  - Delete
                                  - Retain
                      suspend:
                        type: boolean
                      ttlSecondsAfterFinished:
                        type: integer
                        format: int32
                      managedBy:
                        type: string
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
              mlPolicy:
                type: object
                properties:
                  numNodes:
                    type: integer
                    format: int32
                  torch:
                    type: object
                    properties:
                      envInjection:
                        type: object
                        properties:
                          targets:
                            type: array
                            items:
                              type: object
                              properties:
                                jobName:
                                  type: string
                                containerNames:
                                  type: array
                                  items:
                                    type: string
                              required:
                              - jobName
                              - containerNames
                  mpi:
                    type: object
                    properties:
                      numProcPerNode:
                        type: integer
                        format: int32
                        default: 1
                      mpiImplementation:
                        type: string
                        enum:
                        - ''
                        - OpenMPI
                      sshAuthMountPath:
                        type: string
                      runLauncherAsNode:
                        type: boolean
                  jax:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  xgboost:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  flux:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              podGroupPolicy:
                type: object
                x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustertrainingruntimes.trainer.kubeflow.org
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: trainer.kubeflow.org
  scope: Cluster
  names:
    kind: ClusterTrainingRuntime
    plural: clustertrainingruntimes
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              template:
                type: object
                properties:
                  metadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    type: object
                    properties:
                      replicatedJobs:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                            template:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              title: io.k8s.api.batch.v1.JobTemplateSpec
                            replicas:
                              type: integer
                              format: int32
                              default: 1
                            groupName:
                              type: string
                              default: default
                            dependsOn:
                              type: array
                              items:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  status:
                                    type: string
                                    enum:
                                    - Complete
                                    - Ready
                                required:
                                - name
                                - status
                          required:
                          - name
                          - template
                      network:
                        type: object
                        properties:
                          enableDNSHostnames:
                            type: boolean
                          publishNotReadyAddresses:
                            type: boolean
                          subdomain:
                            type: string
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
                      successPolicy:
                        type: object
                        properties:
                          operator:
                            type: string
                            enum:
                            - All
                            - Any
                          targetReplicatedJobs:
                            type: array
                            items:
                              type: string
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
                      failurePolicy:
                        type: object
                        properties:
                          maxRestarts:
                            type: integer
                            format: int32
                          restartStrategy:
                            type: string
                            enum:
                            - BlockingRecreate
                            - InPlaceRestart
                            - Recreate
                          rules:
                            type: array
                            items:
                              type: object
                              properties:
                                action:
                                  type: string
                                  enum:
                                  - FailJobSet
                                  - RestartJob
                                  - RestartJobAndIgnoreMaxRestarts
                                  - RestartJobSet
                                  - RestartJobSetAndIgnoreMaxRestarts
                                name:
                                  type: string
                                targetReplicatedJobs:
                                  type: array
                                  items:
                                    type: string
                                onJobFailureReasons:
                                  type: array
                                  items:
                                    type: string
                                onJobFailureMessagePatterns:
                                  type: array
                                  items:
                                    type: string
                              required:
                              - action
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
                      startupPolicy:
                        type: object
                        properties:
                          startupPolicyOrder:
                            type: string
                            enum:
                            - AnyOrder
                            - InOrder
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
                      coordinator:
                        type: object
                        properties:
                          replicatedJob:
                            type: string
                          jobIndex:
                            type: integer
                          podIndex:
                            type: integer
                        required:
                        - replicatedJob
                      volumeClaimPolicies:
                        type: array
                        items:
                          type: object
                          properties:
                            templates:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            retentionPolicy:
                              type: object
                              properties:
                                whenDeleted:
                                  type: string
                                  enum:
                                  - Delete
                                  - Retain
                      suspend:
                        type: boolean
                      ttlSecondsAfterFinished:
                        type: integer
                        format: int32
                      managedBy:
                        type: string
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
              mlPolicy:
                type: object
                properties:
                  numNodes:
                    type: integer
                    format: int32
                  torch:
                    type: object
                    properties:
                      envInjection:
                        type: object
                        properties:
                          targets:
                            type: array
                            items:
                              type: object
                              properties:
                                jobName:
                                  type: string
                                containerNames:
                                  type: array
                                  items:
                                    type: string
                              required:
                              - jobName
                              - containerNames
                  mpi:
                    type: object
                    properties:
                      numProcPerNode:
                        type: integer
                        format: int32
                        default: 1
                      mpiImplementation:
                        type: string
                        enum:
                        - ''
                        - OpenMPI
                      sshAuthMountPath:
                        type: string
                      runLauncherAsNode:
                        type: boolean
                  jax:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  xgboost:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  flux:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              podGroupPolicy:
                type: object
                x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mpijobs.kubeflow.org
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: kubeflow.org
  scope: Namespaced
  names:
    kind: MPIJob
    plural: mpijobs
  versions:
  - name: v2beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              mpiReplicaSpecs:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      title: io.k8s.api.core.v1.PodTemplateSpec
                    replicas:
                      type: integer
                      format: int32
                    restartPolicy:
                      type: string
              runPolicy:
                type: object
                properties:
                  cleanPodPolicy:
                    type: string
                  ttlSecondsAfterFinished:
                    type: integer
                    format: int32
                  activeDeadlineSeconds:
                    type: integer
                  backoffLimit:
                    type: integer
                    format: int32
                  suspend:
                    type: boolean
                    default: false
                  managedBy:
                    type: string
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: is immutable
                  schedulingPolicy:
                    type: object
                    properties:
                      minAvailable:
                        type: integer
                        format: int32
                      minResources:
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                      queue:
                        type: string
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
                      priorityClass:
                        type: string
                      scheduleTimeoutSeconds:
                        type: integer
                        format: int32
                default: {}
              slotsPerWorker:
                type: integer
                format: int32
                default: 1
              sshAuthMountPath:
                type: string
                default: /root/.ssh
              mpiImplementation:
                type: string
                enum:
                - Intel
                - MPICH
                - OpenMPI
                default: OpenMPI
              launcherCreationPolicy:
                type: string
                enum:
                - AtStartup
                - WaitForWorkersReady
              runLauncherAsWorker:
                type: boolean
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - rule: oldSelf.hasValue() || size(self.metadata.name) <= 54
          optionalOldSelf: true
          message: metadata.name may have at most 54 characters, since it begins the
            names of Services
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: State
      type: string
      jsonPath: .status.conditions[-1:].type
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: appwrappers.workload.codeflare.dev
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: workload.codeflare.dev
  scope: Namespaced
  names:
    kind: AppWrapper
    plural: appwrappers
    shortNames:
    - aw
  versions:
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              resources:
                type: object
                properties:
                  GenericItems:
                    type: array
                    items:
                      type: object
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        metadata:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        replicas:
                          type: integer
                          format: int32
                        minavailable:
                          type: integer
                          format: int32
                        priority:
                          type: integer
                        priorityslope:
                          type: number
                        generictemplate:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        completionstatus:
                          type: string
                        custompodresources:
                          type: array
                          items:
                            type: object
                            properties:
                              replicas:
                                type: integer
                              requests:
                                type: object
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                              limits:
                                type: object
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                            required:
                            - replicas
                        allocated:
                          type: integer
                          format: int32
                  Items:
                    type: array
                    items:
                      type: object
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        metadata:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        replicas:
                          type: integer
                          format: int32
                        minavailable:
                          type: integer
                          format: int32
                        priority:
                          type: integer
                        priorityslope:
                          type: number
                        template:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type:
                          type: string
                        allocatedreplicas:
                          type: integer
                          format: int32
                      required:
                      - template
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  metadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              schedulingSpec:
                type: object
                properties:
                  minAvailable:
                    type: integer
                  requeuing:
                    type: object
                    properties:
                      timeInSeconds:
                        type: integer
                        default: 300
                      growthType:
                        type: string
                        default: exponential
                      maxTimeInSeconds:
                        type: integer
                        default: 0
                      maxNumRequeuings:
                        type: integer
                        default: 0
                      numRequeuings:
                        type: integer
                        default: 0
                      initialTimeInSeconds:
                        type: integer
                  dispatchDuration:
                    type: object
                    properties:
                      limit:
                        type: integer
                      expected:
                        type: integer
                      overrun:
                        type: boolean
                  nodeSelector:
                    type: object
                    additionalProperties:
                      type: string
                  clusterScheduling:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  dispatchingWindow:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              priority:
                type: integer
                format: int32
              priorityslope:
                type: number
              selector:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              service:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              components:
                type: array
                items:
                  type: object
                  properties:
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                    podSets:
                      type: array
                      items:
                        type: object
                        properties:
                          path:
                            type: string
                          replicas:
                            type: integer
                            format: int32
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                        required:
                        - path
                    podSetInfos:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                  required:
                  - template
              suspend:
                type: boolean
              managedBy:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Status
      type: string
      jsonPath: .status.phase
    - name: Quota Reserved
      type: string
      jsonPath: .status.conditions[?(@.type=="QuotaReserved")].status
    - name: Resources Deployed
      type: string
      jsonPath: .status.conditions[?(@.type=="ResourcesDeployed")].status
    - name: Unhealthy
      type: string
      jsonPath: .status.conditions[?(@.type=="Unhealthy")].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              resources:
                type: object
                properties:
                  GenericItems:
                    type: array
                    items:
                      type: object
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        metadata:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        replicas:
                          type: integer
                          format: int32
                        minavailable:
                          type: integer
                          format: int32
                        priority:
                          type: integer
                        priorityslope:
                          type: number
                        generictemplate:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        completionstatus:
                          type: string
                        custompodresources:
                          type: array
                          items:
                            type: object
                            properties:
                              replicas:
                                type: integer
                              requests:
                                type: object
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                              limits:
                                type: object
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                            required:
                            - replicas
                        allocated:
                          type: integer
                          format: int32
                  Items:
                    type: array
                    items:
                      type: object
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        metadata:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        replicas:
                          type: integer
                          format: int32
                        minavailable:
                          type: integer
                          format: int32
                        priority:
                          type: integer
                        priorityslope:
                          type: number
                        template:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type:
                          type: string
                        allocatedreplicas:
                          type: integer
                          format: int32
                      required:
                      - template
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  metadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              schedulingSpec:
                type: object
                properties:
                  minAvailable:
                    type: integer
                  requeuing:
                    type: object
                    properties:
                      timeInSeconds:
                        type: integer
                        default: 300
                      growthType:
                        type: string
                        default: exponential
                      maxTimeInSeconds:
                        type: integer
                        default: 0
                      maxNumRequeuings:
                        type: integer
                        default: 0
                      numRequeuings:
                        type: integer
                        default: 0
                      initialTimeInSeconds:
                        type: integer
                  dispatchDuration:
                    type: object
                    properties:
                      limit:
                        type: integer
                      expected:
                        type: integer
                      overrun:
                        type: boolean
                  nodeSelector:
                    type: object
                    additionalProperties:
                      type: string
                  clusterScheduling:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  dispatchingWindow:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              priority:
                type: integer
                format: int32
              priorityslope:
                type: number
              selector:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              service:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              components:
                type: array
                items:
                  type: object
                  properties:
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                    podSets:
                      type: array
                      items:
                        type: object
                        properties:
                          path:
                            type: string
                          replicas:
                            type: integer
                            format: int32
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                        required:
                        - path
                    podSetInfos:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                  required:
                  - template
              suspend:
                type: boolean
              managedBy:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: State
      type: string
      jsonPath: .status.state
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: appwrappers.mcad.ibm.com
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: mcad.ibm.com
  scope: Namespaced
  names:
    kind: AppWrapper
    plural: appwrappers
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              resources:
                type: object
                properties:
                  GenericItems:
                    type: array
                    items:
                      type: object
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        metadata:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        replicas:
                          type: integer
                          format: int32
                        minavailable:
                          type: integer
                          format: int32
                        priority:
                          type: integer
                        priorityslope:
                          type: number
                        generictemplate:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        completionstatus:
                          type: string
                        custompodresources:
                          type: array
                          items:
                            type: object
                            properties:
                              replicas:
                                type: integer
                              requests:
                                type: object
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                              limits:
                                type: object
                                additionalProperties:
                                  x-kubernetes-preserve-unknown-fields: true
                            required:
                            - replicas
                        allocated:
                          type: integer
                          format: int32
                  Items:
                    type: array
                    items:
                      type: object
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        metadata:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        replicas:
                          type: integer
                          format: int32
                        minavailable:
                          type: integer
                          format: int32
                        priority:
                          type: integer
                        priorityslope:
                          type: number
                        template:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type:
                          type: string
                        allocatedreplicas:
                          type: integer
                          format: int32
                      required:
                      - template
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  metadata:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              schedulingSpec:
                type: object
                properties:
                  minAvailable:
                    type: integer
                  requeuing:
                    type: object
                    properties:
                      timeInSeconds:
                        type: integer
                        default: 300
                      growthType:
                        type: string
                        default: exponential
                      maxTimeInSeconds:
                        type: integer
                        default: 0
                      maxNumRequeuings:
                        type: integer
                        default: 0
                      numRequeuings:
                        type: integer
                        default: 0
                      initialTimeInSeconds:
                        type: integer
                  dispatchDuration:
                    type: object
                    properties:
                      limit:
                        type: integer
                      expected:
                        type: integer
                      overrun:
                        type: boolean
                  nodeSelector:
                    type: object
                    additionalProperties:
                      type: string
                  clusterScheduling:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  dispatchingWindow:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              priority:
                type: integer
                format: int32
              priorityslope:
                type: number
              selector:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              service:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              components:
                type: array
                items:
                  type: object
                  properties:
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                    podSets:
                      type: array
                      items:
                        type: object
                        properties:
                          path:
                            type: string
                          replicas:
                            type: integer
                            format: int32
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                        required:
                        - path
                    podSetInfos:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                  required:
                  - template
              suspend:
                type: boolean
              managedBy:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: State
      type: string
      jsonPath: .status.state
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgangs.gangline.dev
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: gangline.dev
  scope: Namespaced
  names:
    kind: PodGang
    plural: podgangs
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              group:
                type: string
              count:
                type: integer
              fastAdmission:
                type: boolean
              serving:
                type: boolean
            required:
            - group
            - count
          status:
            type: object
            properties:
              podSets:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    count:
                      type: integer
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    succeeded:
                      type: array
                      items:
                        type: string
                  required:
                  - name
                  - count
                  - template
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Pods
      type: integer
      jsonPath: .spec.count
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobarrays.gangline.dev
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: gangline.dev
  scope: Namespaced
  names:
    kind: JobArray
    plural: jobarrays
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              indexes:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              template:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              parallelism:
                type: integer
                minimum: 1
              suspend:
                type: boolean
            required:
            - indexes
            - template
          status:
            type: object
            properties:
              state:
                type: string
                enum:
                - Waiting
                - Running
                - Suspended
                - Succeeded
                - Failed
              tasks:
                type: integer
              created:
                type: integer
              active:
                type: string
              running:
                type: integer
              succeeded:
                type: integer
              failed:
                type: string
              firstFailure:
                type: string
              suspended:
                type: boolean
              reason:
                type: string
              message:
                type: string
              hopeless:
                type: boolean
            x-kubernetes-preserve-unknown-fields: true
        x-kubernetes-validations:
        - rule: oldSelf.hasValue() || size(self.metadata.name) <= 40
          optionalOldSelf: true
          message: metadata.name may have at most 40 characters, since it begins the
            names of Services
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: State
      type: string
      jsonPath: .status.state
    - name: Tasks
      type: integer
      jsonPath: .status.tasks
    - name: Running
      type: integer
      jsonPath: .status.running
    - name: Succeeded
      type: integer
      jsonPath: .status.succeeded
    - name: Failed
      type: string
      jsonPath: .status.failed
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rayservices.ray.io
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: ray.io
  scope: Namespaced
  names:
    kind: RayService
    plural: rayservices
    categories:
    - all
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              rayClusterConfig:
                type: object
                properties:
                  headGroupSpec:
                    type: object
                    properties:
                      template:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.PodTemplateSpec
                      rayStartParams:
                        type: object
                        additionalProperties:
                          type: string
                      resources:
                        type: object
                        additionalProperties:
                          type: string
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                      serviceType:
                        type: string
                      headService:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.Service
                      enableIngress:
                        type: boolean
                      ingressOptions:
                        type: object
                        properties:
                          host:
                            type: string
                          path:
                            type: string
                          pathType:
                            type: string
                            enum:
                            - Exact
                            - ImplementationSpecific
                            - Prefix
                          tls:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                    required:
                    - template
                  workerGroupSpecs:
                    type: array
                    items:
                      type: object
                      properties:
                        template:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.PodTemplateSpec
                        rayStartParams:
                          type: object
                          additionalProperties:
                            type: string
                        resources:
                          type: object
                          additionalProperties:
                            type: string
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                        groupName:
                          type: string
                        replicas:
                          type: integer
                          format: int32
                          default: 0
                        minReplicas:
                          type: integer
                          format: int32
                          default: 0
                        maxReplicas:
                          type: integer
                          format: int32
                          default: 2147483647
                        numOfHosts:
                          type: integer
                          format: int32
                          default: 1
                        priority:
                          type: integer
                          format: int32
                          default: 0
                        idleTimeoutSeconds:
                          type: integer
                          format: int32
                        suspend:
                          type: boolean
                        scaleStrategy:
                          type: object
                          properties:
                            workersToDelete:
                              type: array
                              items:
                                type: string
                      required:
                      - template
                      - groupName
                  rayVersion:
                    type: string
                  suspend:
                    type: boolean
                  managedBy:
                    type: string
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: is immutable
                  headServiceAnnotations:
                    type: object
                    additionalProperties:
                      type: string
                  enableInTreeAutoscaling:
                    type: boolean
                  autoscalerOptions:
                    type: object
                    properties:
                      version:
                        type: string
                        enum:
                        - v1
                        - v2
                      idleTimeoutSeconds:
                        type: integer
                        minimum: 0
                        format: int32
                      upscalingMode:
                        type: string
                        enum:
                        - Aggressive
                        - Conservative
                        - Default
                      image:
                        type: string
                      imagePullPolicy:
                        type: string
                      command:
                        type: array
                        items:
                          type: string
                      args:
                        type: array
                        items:
                          type: string
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.ResourceRequirements
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.SecurityContext
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.EnvVar
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.EnvFromSource
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.VolumeMount
                  authOptions:
                    type: object
                    properties:
                      mode:
                        type: string
                        enum:
                        - disabled
                        - token
                      secretName:
                        type: string
                      enableK8sTokenAuth:
                        type: boolean
                  gcsFaultToleranceOptions:
                    type: object
                    properties:
                      backend:
                        type: string
                        enum:
                        - redis
                        - rocksdb
                      redisAddress:
                        type: string
                      redisUsername:
                        type: object
                        properties:
                          value:
                            type: string
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            title: io.k8s.api.core.v1.EnvVarSource
                      redisPassword:
                        type: object
                        properties:
                          value:
                            type: string
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            title: io.k8s.api.core.v1.EnvVarSource
                      externalStorageNamespace:
                        type: string
                      storage:
                        type: object
                        properties:
                          claimName:
                            type: string
                          size:
                            x-kubernetes-preserve-unknown-fields: true
                          storageClassName:
                            type: string
                          accessModes:
                            type: array
                            items:
                              type: string
                          subPath:
                            type: string
                          deletionPolicy:
                            type: string
                            enum:
                            - DeleteWithCluster
                            - Retain
                  upgradeStrategy:
                    type: object
                    properties:
                      type:
                        type: string
                        enum:
                        - None
                        - Recreate
                  historyServerOptions:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  networkPolicy:
                    type: object
                    properties:
                      mode:
                        type: string
                        enum:
                        - DenyAll
                        - DenyAllEgress
                        - DenyAllIngress
                        default: DenyAll
                      head:
                        type: object
                        properties:
                          ingressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          egressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                      worker:
                        type: object
                        properties:
                          ingressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          egressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                      workerGroups:
                        type: array
                        items:
                          type: object
                          properties:
                            ingressRules:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            egressRules:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            groupName:
                              type: string
                          required:
                          - groupName
                  tlsOptions:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                required:
                - headGroupSpec
              serveConfigV2:
                type: string
              serveService:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                title: io.k8s.api.core.v1.Service
              excludeHeadPodFromServeSvc:
                type: boolean
              upgradeStrategy:
                type: object
                properties:
                  type:
                    type: string
                    enum:
                    - NewCluster
                    - NewClusterWithIncrementalUpgrade
                    - None
                  clusterUpgradeOptions:
                    type: object
                    properties:
                      stepSizePercent:
                        type: integer
                        format: int32
                      intervalSeconds:
                        type: integer
                        format: int32
                      gatewayClassName:
                        type: string
                      maxSurgePercent:
                        type: integer
                        format: int32
                        default: 100
                    required:
                    - stepSizePercent
                    - intervalSeconds
                    - gatewayClassName
              rayClusterDeletionDelaySeconds:
                type: integer
                minimum: 0
                format: int32
              suspend:
                type: boolean
              managedBy:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              serviceUnhealthySecondThreshold:
                type: integer
                format: int32
              deploymentUnhealthySecondThreshold:
                type: integer
                format: int32
            required:
            - rayClusterConfig
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: service status
      type: string
      jsonPath: .status.serviceStatus
    - name: num serve endpoints
      type: string
      jsonPath: .status.numServeEndpoints
  - name: v1alpha1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              rayClusterConfig:
                type: object
                properties:
                  headGroupSpec:
                    type: object
                    properties:
                      template:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.PodTemplateSpec
                      rayStartParams:
                        type: object
                        additionalProperties:
                          type: string
                      resources:
                        type: object
                        additionalProperties:
                          type: string
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                      serviceType:
                        type: string
                      headService:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.Service
                      enableIngress:
                        type: boolean
                      ingressOptions:
                        type: object
                        properties:
                          host:
                            type: string
                          path:
                            type: string
                          pathType:
                            type: string
                            enum:
                            - Exact
                            - ImplementationSpecific
                            - Prefix
                          tls:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                    required:
                    - template
                  workerGroupSpecs:
                    type: array
                    items:
                      type: object
                      properties:
                        template:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.PodTemplateSpec
                        rayStartParams:
                          type: object
                          additionalProperties:
                            type: string
                        resources:
                          type: object
                          additionalProperties:
                            type: string
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                        groupName:
                          type: string
                        replicas:
                          type: integer
                          format: int32
                          default: 0
                        minReplicas:
                          type: integer
                          format: int32
                          default: 0
                        maxReplicas:
                          type: integer
                          format: int32
                          default: 2147483647
                        numOfHosts:
                          type: integer
                          format: int32
                          default: 1
                        priority:
                          type: integer
                          format: int32
                          default: 0
                        idleTimeoutSeconds:
                          type: integer
                          format: int32
                        suspend:
                          type: boolean
                        scaleStrategy:
                          type: object
                          properties:
                            workersToDelete:
                              type: array
                              items:
                                type: string
                      required:
                      - template
                      - groupName
                  rayVersion:
                    type: string
                  suspend:
                    type: boolean
                  managedBy:
                    type: string
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: is immutable
                  headServiceAnnotations:
                    type: object
                    additionalProperties:
                      type: string
                  enableInTreeAutoscaling:
                    type: boolean
                  autoscalerOptions:
                    type: object
                    properties:
                      version:
                        type: string
                        enum:
                        - v1
                        - v2
                      idleTimeoutSeconds:
                        type: integer
                        minimum: 0
                        format: int32
                      upscalingMode:
                        type: string
                        enum:
                        - Aggressive
                        - Conservative
                        - Default
                      image:
                        type: string
                      imagePullPolicy:
                        type: string
                      command:
                        type: array
                        items:
                          type: string
                      args:
                        type: array
                        items:
                          type: string
                      resources:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.ResourceRequirements
                      securityContext:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        title: io.k8s.api.core.v1.SecurityContext
                      env:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.EnvVar
                      envFrom:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.EnvFromSource
                      volumeMounts:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          title: io.k8s.api.core.v1.VolumeMount
                  authOptions:
                    type: object
                    properties:
                      mode:
                        type: string
                        enum:
                        - disabled
                        - token
                      secretName:
                        type: string
                      enableK8sTokenAuth:
                        type: boolean
                  gcsFaultToleranceOptions:
                    type: object
                    properties:
                      backend:
                        type: string
                        enum:
                        - redis
                        - rocksdb
                      redisAddress:
                        type: string
                      redisUsername:
                        type: object
                        properties:
                          value:
                            type: string
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            title: io.k8s.api.core.v1.EnvVarSource
                      redisPassword:
                        type: object
                        properties:
                          value:
                            type: string
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            title: io.k8s.api.core.v1.EnvVarSource
                      externalStorageNamespace:
                        type: string
                      storage:
                        type: object
                        properties:
                          claimName:
                            type: string
                          size:
                            x-kubernetes-preserve-unknown-fields: true
                          storageClassName:
                            type: string
                          accessModes:
                            type: array
                            items:
                              type: string
                          subPath:
                            type: string
                          deletionPolicy:
                            type: string
                            enum:
                            - DeleteWithCluster
                            - Retain
                  upgradeStrategy:
                    type: object
                    properties:
                      type:
                        type: string
                        enum:
                        - None
                        - Recreate
                  historyServerOptions:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  networkPolicy:
                    type: object
                    properties:
                      mode:
                        type: string
                        enum:
                        - DenyAll
                        - DenyAllEgress
                        - DenyAllIngress
                        default: DenyAll
                      head:
                        type: object
                        properties:
                          ingressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          egressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                      worker:
                        type: object
                        properties:
                          ingressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          egressRules:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                      workerGroups:
                        type: array
                        items:
                          type: object
                          properties:
                            ingressRules:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            egressRules:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            groupName:
                              type: string
                          required:
                          - groupName
                  tlsOptions:
                    type: object
                    properties:
                      enabled:
                        type: boolean
                required:
                - headGroupSpec
              serveConfigV2:
                type: string
              serveService:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                title: io.k8s.api.core.v1.Service
              excludeHeadPodFromServeSvc:
                type: boolean
              upgradeStrategy:
                type: object
                properties:
                  type:
                    type: string
                    enum:
                    - NewCluster
                    - NewClusterWithIncrementalUpgrade
                    - None
                  clusterUpgradeOptions:
                    type: object
                    properties:
                      stepSizePercent:
                        type: integer
                        format: int32
                      intervalSeconds:
                        type: integer
                        format: int32
                      gatewayClassName:
                        type: string
                      maxSurgePercent:
                        type: integer
                        format: int32
                        default: 100
                    required:
                    - stepSizePercent
                    - intervalSeconds
                    - gatewayClassName
              rayClusterDeletionDelaySeconds:
                type: integer
                minimum: 0
                format: int32
              suspend:
                type: boolean
              managedBy:
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: is immutable
              serviceUnhealthySecondThreshold:
                type: integer
                format: int32
              deploymentUnhealthySecondThreshold:
                type: integer
                format: int32
            required:
            - rayClusterConfig
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: raycronjobs.ray.io
  labels:
    app.kubernetes.io/name: gangline
spec:
  group: ray.io
  scope: Namespaced
  names:
    kind: RayCronJob
    plural: raycronjobs
    categories:
    - all
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              schedule:
                type: string
              jobTemplate:
                type: object
                properties:
                  entrypoint:
                    type: string
                  rayClusterSpec:
                    type: object
                    properties:
                      headGroupSpec:
                        type: object
                        properties:
                          template:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            title: io.k8s.api.core.v1.PodTemplateSpec
                          rayStartParams:
                            type: object
                            additionalProperties:
                              type: string
                          resources:
                            type: object
                            additionalProperties:
                              type: string
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                          serviceType:
                            type: string
                          headService:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            title: io.k8s.api.core.v1.Service
                          enableIngress:
                            type: boolean
                          ingressOptions:
                            type: object
                            properties:
                              host:
                                type: string
                              path:
                                type: string
                              pathType:
                                type: string
                                enum:
                                - Exact
                                - ImplementationSpecific
                                - Prefix
                              tls:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                        required:
                        - template
                      workerGroupSpecs:
                        type: array
                        items:
                          type: object
                          properties:
                            template:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              title: io.k8s.api.core.v1.PodTemplateSpec
                            rayStartParams:
                              type: object
                              additionalProperties:
                                type: string
                            resources:
                              type: object
                              additionalProperties:
                                type: string
                            labels:
                              type: object
                              additionalProperties:
                                type: string
                            groupName:
                              type: string
                            replicas:
                              type: integer
                              format: int32
                              default: 0
                            minReplicas:
                              type: integer
                              format: int32
                              default: 0
                            maxReplicas:
                              type: integer
                              format: int32
                              default: 2147483647
                            numOfHosts:
                              type: integer
                              format: int32
                              default: 1
                            priority:
                              type: integer
                              format: int32
                              default: 0
                            idleTimeoutSeconds:
                              type: integer
                              format: int32
                            suspend:
                              type: boolean
                            scaleStrategy:
                              type: object
                              properties:
                                workersToDelete:
                                  type: array
                                  items:
                                    type: string
                          required:
                          - template
                          - groupName
                      rayVersion:
                        type: string
                      suspend:
                        type: boolean
                      managedBy:
                        type: string
                        x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: is immutable
                      headServiceAnnotations:
                        type: object
                        additionalProperties:
                          type: string
                      enableInTreeAutoscaling:
                        type: boolean
                      autoscalerOptions:
                        type: object
                        properties:
                          version:
                            type: string
                            enum:
                            - v1
                            - v2
                          idleTimeoutSeconds:
                            type: integer
                            minimum: 0
                            format: int32
                          upscalingMode:
                            type: string
                            enum:
                            - Aggressive
                            - Conservative
                            - Default
                          image:
                            type: string
                          imagePullPolicy:
                            type: string
                          command:
                            type: array
                            items:
                              type: string
                          args:
                            type: array
                            items:
                              type: string
                          resources:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            title: io.k8s.api.core.v1.ResourceRequirements
                          securityContext:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            title: io.k8s.api.core.v1.SecurityContext
                          env:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              title: io.k8s.api.core.v1.EnvVar
                          envFrom:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              title: io.k8s.api.core.v1.EnvFromSource
                          volumeMounts:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              title: io.k8s.api.core.v1.VolumeMount
                      authOptions:
                        type: object
                        properties:
                          mode:
                            type: string
                            enum:
                            - disabled
                            - token
                          secretName:
                            type: string
                          enableK8sTokenAuth:
                            type: boolean
                      gcsFaultToleranceOptions:
                        type: object
                        properties:
                          backend:
                            type: string
                            enum:
                            - redis
                            - rocksdb
                          redisAddress:
                            type: string
                          redisUsername:
                            type: object
                            properties:
                              value:
                                type: string
                              valueFrom:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                title: io.k8s.api.core.v1.EnvVarSource
                          redisPassword:
                            type: object
                            properties:
                              value:
                                type: string
                              valueFrom:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                title: io.k8s.api.core.v1.EnvVarSource
                          externalStorageNamespace:
                            type: string
                          storage:
                            type: object
                            properties:
                              claimName:
                                type: string
                              size:
                                x-kubernetes-preserve-unknown-fields: true
                              storageClassName:
                                type: string
                              accessModes:
                                type: array
                                items:
                                  type: string
                              subPath:
                                type: string
                              deletionPolicy:
                                type: string
                                enum:
                                - DeleteWithCluster
                                - Retain
                      upgradeStrategy:
                        type: object
                        properties:
                          type:
                            type: string
                            enum:
                            - None
                            - Recreate
                      historyServerOptions:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      networkPolicy:
                        type: object
                        properties:
                          mode:
                            type: string
                            enum:
                            - DenyAll
                            - DenyAllEgress
                            - DenyAllIngress
                            default: DenyAll
                          head:
                            type: object
                            properties:
                              ingressRules:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              egressRules:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                          worker:
                            type: object
                            properties:
                              ingressRules:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              egressRules:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                          workerGroups:
                            type: array
                            items:
                              type: object
                              properties:
                                ingressRules:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                egressRules:
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                groupName:
                                  type: string
                              required:
                              - groupName
                      tlsOptions:
                        type: object
                        properties:
                          enabled:
                            type: boolean
                    required:
                    - headGroupSpec
                  clusterSelector:
                    type: object
                    additionalProperties:
                      type: string
                  submissionMode:
                    type: string
                    enum:
                    - K8sJobMode
                    - HTTPMode
                    - SidecarMode
                    - InteractiveMode
                    default: K8sJobMode
                  jobId:
                    type: string
                  runtimeEnvYAML:
                    type: string
                  metadata:
                    type: object
                    additionalProperties:
                      type: string
                  entrypointNumCpus:
                    type: number
                  entrypointNumGpus:
                    type: number
                  entrypointResources:
                    type: string
                  submitterPodTemplate:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    title: io.k8s.api.core.v1.PodTemplateSpec
                  submitterConfig:
                    type: object
                    properties:
                      backoffLimit:
                        type: integer
                        format: int32
                  suspend:
                    type: boolean
                  managedBy:
                    type: string
                    x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: is immutable
                  backoffLimit:
                    type: integer
                    format: int32
                    default: 0
                  activeDeadlineSeconds:
                    type: integer
                    format: int32
                  preRunningDeadlineSeconds:
                    type: integer
                    minimum: 1
                    format: int32
                  shutdownAfterJobFinishes:
                    type: boolean
                  ttlSecondsAfterFinished:
                    type: integer
                    format: int32
                    default: 0
                  deletionStrategy:
                    type: object
                    properties:
                      deletionRules:
                        type: array
                        items:
                          type: object
                          properties:
                            policy:
                              type: string
                              enum:
                              - DeleteSelf
                              - DeleteCluster
                              - DeleteWorkers
                              - DeleteNone
                            condition:
                              type: object
                              properties:
                                jobStatus:
                                  type: string
                                  enum:
                                  - FAILED
                                  - SUCCEEDED
                                jobDeploymentStatus:
                                  type: string
                                  enum:
                                  - Failed
                                ttlSeconds:
                                  type: integer
                                  minimum: 0
                                  format: int32
                                  default: 0
                          required:
                          - policy
                          - condition
                      onSuccess:
                        type: object
                        properties:
                          policy:
                            type: string
                            enum:
                            - DeleteSelf
                            - DeleteCluster
                            - DeleteWorkers
                            - DeleteNone
                      onFailure:
                        type: object
                        properties:
                          policy:
                            type: string
                            enum:
                            - DeleteSelf
                            - DeleteCluster
                            - DeleteWorkers
                            - DeleteNone
              timeZone:
                type: string
              suspend:
                type: boolean
            required:
            - schedule
            - jobTemplate
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: schedule
      type: string
      jsonPath: .spec.schedule
    - name: timezone
      type: string
      jsonPath: .spec.timeZone
    - name: last schedule
      type: date
      jsonPath: .status.lastScheduleTime
    - name: age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: suspend
      type: boolean
      jsonPath: .spec.suspend
    - name: reason
      type: string
      jsonPath: .status.reason
