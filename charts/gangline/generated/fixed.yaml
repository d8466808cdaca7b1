# Written by `make chart`. Do not edit.
items:
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    name: gangline
    namespace: gangline-system
    labels:
      app.kubernetes.io/name: gangline
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata:
    name: gangline-controller
    labels:
      app.kubernetes.io/name: gangline
  value: 1000000000
  description: Gangline's controller, which no job may displace.
- apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata:
    name: gangline-placeholder
    labels:
      app.kubernetes.io/name: gangline
  value: -5
  preemptionPolicy: Never
  description: Pods that ask a node autoscaler for the nodes that a waiting gang needs.
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    name: gangline-controller
    labels:
      app.kubernetes.io/name: gangline
  rules:
  - apiGroups:
    - ''
    resources:
    - configmaps
    - persistentvolumeclaims
    - pods
    - services
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - ''
    resources:
    - events
    verbs:
    - create
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - limitranges
    - namespaces
    - nodes
    - persistentvolumes
    - resourcequotas
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - pods/finalizers
    verbs:
    - update
  - apiGroups:
    - ''
    resources:
    - pods/log
    verbs:
    - get
  - apiGroups:
    - ''
    resources:
    - pods/status
    verbs:
    - patch
  - apiGroups:
    - ''
    resources:
    - podtemplates
    verbs:
    - create
    - delete
    - get
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - secrets
    - serviceaccounts
    verbs:
    - create
    - get
  - apiGroups:
    - apps
    resources:
    - deployments
    - statefulsets
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - apps
    resources:
    - statefulsets/finalizers
    verbs:
    - update
  - apiGroups:
    - apps
    resources:
    - statefulsets/status
    verbs:
    - patch
  - apiGroups:
    - authorization.k8s.io
    resources:
    - subjectaccessreviews
    verbs:
    - create
  - apiGroups:
    - autoscaling
    resources:
    - horizontalpodautoscalers
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - autoscaling.x-k8s.io
    resources:
    - provisioningrequests
    verbs:
    - create
    - delete
    - get
    - list
    - watch
  - apiGroups:
    - batch
    resources:
    - jobs
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - batch
    resources:
    - jobs/finalizers
    verbs:
    - update
  - apiGroups:
    - batch
    resources:
    - jobs/status
    verbs:
    - patch
  - apiGroups:
    - gangline.dev
    resources:
    - forecasts
    verbs:
    - create
    - delete
    - get
    - list
    - watch
  - apiGroups:
    - gangline.dev
    resources:
    - forecasts/status
    - jobarrays/status
    - lookups/status
    - nodehealths/status
    - podgangs/status
    - reservations/status
    verbs:
    - patch
  - apiGroups:
    - gangline.dev
    resources:
    - jobarrays
    verbs:
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - gangline.dev
    resources:
    - jobarrays/finalizers
    - podgangs/finalizers
    verbs:
    - update
  - apiGroups:
    - gangline.dev
    resources:
    - jobrecords
    verbs:
    - create
    - deletecollection
    - get
    - list
    - patch
  - apiGroups:
    - gangline.dev
    resources:
    - lookups
    verbs:
    - delete
    - list
    - watch
  - apiGroups:
    - gangline.dev
    resources:
    - nodehealths
    verbs:
    - create
    - get
    - list
    - watch
  - apiGroups:
    - gangline.dev
    resources:
    - podgangs
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - gangline.dev
    resources:
    - queuepolicies
    - reservations
    verbs:
    - list
    - watch
  - apiGroups:
    - gangline.dev
    resources:
    - usages
    verbs:
    - create
    - delete
    - list
    - patch
    - watch
  - apiGroups:
    - gateway.networking.k8s.io
    resources:
    - gateways
    - httproutes
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - jobset.x-k8s.io
    resources:
    - jobsets
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - jobset.x-k8s.io
    resources:
    - jobsets/finalizers
    verbs:
    - update
  - apiGroups:
    - jobset.x-k8s.io
    resources:
    - jobsets/status
    verbs:
    - patch
  - apiGroups:
    - kubeflow.org
    resources:
    - jaxjobs
    - mpijobs
    - paddlejobs
    - pytorchjobs
    - tfjobs
    - xgboostjobs
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - kubeflow.org
    resources:
    - jaxjobs/finalizers
    - mpijobs/finalizers
    - paddlejobs/finalizers
    - pytorchjobs/finalizers
    - tfjobs/finalizers
    - xgboostjobs/finalizers
    verbs:
    - update
  - apiGroups:
    - kubeflow.org
    resources:
    - jaxjobs/status
    - mpijobs/status
    - paddlejobs/status
    - pytorchjobs/status
    - tfjobs/status
    - xgboostjobs/status
    verbs:
    - patch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - admissionchecks
    - clusterqueues
    - cohorts
    - multikueueconfigs
    - provisioningrequestconfigs
    - resourceflavors
    - topologies
    - workloadpriorityclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - admissionchecks/status
    - clusterqueues/status
    - cohorts/status
    - localqueues/status
    - multikueueclusters/status
    - workloads/status
    verbs:
    - patch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - localqueues
    verbs:
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - multikueueclusters
    verbs:
    - list
    - patch
    - watch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - workloads
    verbs:
    - create
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - leaderworkerset.x-k8s.io
    resources:
    - leaderworkersets
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - mcad.ibm.com
    resources:
    - appwrappers
    verbs:
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - mcad.ibm.com
    resources:
    - appwrappers/finalizers
    verbs:
    - update
  - apiGroups:
    - mcad.ibm.com
    resources:
    - appwrappers/status
    verbs:
    - patch
  - apiGroups:
    - networking.k8s.io
    resources:
    - ingresses
    - networkpolicies
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - node.k8s.io
    resources:
    - runtimeclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - policy
    resources:
    - poddisruptionbudgets
    verbs:
    - list
    - watch
  - apiGroups:
    - quota.codeflare.dev
    resources:
    - quotasubtrees
    verbs:
    - list
    - patch
    - watch
  - apiGroups:
    - quota.codeflare.dev
    resources:
    - quotasubtrees/status
    verbs:
    - patch
  - apiGroups:
    - ray.io
    resources:
    - rayclusters
    - rayjobs
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - ray.io
    resources:
    - rayclusters/finalizers
    - raycronjobs/finalizers
    - rayjobs/finalizers
    - rayservices/finalizers
    verbs:
    - update
  - apiGroups:
    - ray.io
    resources:
    - rayclusters/status
    - raycronjobs/status
    - rayjobs/status
    - rayservices/status
    verbs:
    - patch
  - apiGroups:
    - ray.io
    resources:
    - raycronjobs
    - rayservices
    verbs:
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - rbac.authorization.k8s.io
    resources:
    - rolebindings
    - roles
    verbs:
    - create
    - get
  - apiGroups:
    - resource.k8s.io
    resources:
    - deviceclasses
    - resourceclaims
    - resourceclaimtemplates
    - resourceslices
    verbs:
    - list
    - watch
  - apiGroups:
    - route.openshift.io
    resources:
    - routes
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - scheduling.k8s.io
    resources:
    - priorityclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - scheduling.volcano.sh
    resources:
    - podgroups
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - scheduling.x-k8s.io
    resources:
    - podgroups
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - storage.k8s.io
    resources:
    - storageclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - trainer.kubeflow.org
    resources:
    - clustertrainingruntimes
    - trainingruntimes
    verbs:
    - list
    - watch
  - apiGroups:
    - trainer.kubeflow.org
    resources:
    - trainjobs
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - trainer.kubeflow.org
    resources:
    - trainjobs/finalizers
    verbs:
    - update
  - apiGroups:
    - trainer.kubeflow.org
    resources:
    - trainjobs/status
    verbs:
    - patch
  - apiGroups:
    - workload.codeflare.dev
    resources:
    - appwrappers
    verbs:
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - workload.codeflare.dev
    resources:
    - appwrappers/finalizers
    verbs:
    - update
  - apiGroups:
    - workload.codeflare.dev
    resources:
    - appwrappers/status
    verbs:
    - patch
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    name: gangline-controller
    labels:
      app.kubernetes.io/name: gangline
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: gangline-controller
  subjects:
  - kind: ServiceAccount
    name: gangline
    namespace: gangline-system
- apiVersion: rbac.authorization.k8s.io/v1
  metadata:
    name: gangline-leader
    namespace: gangline-system
    labels:
      app.kubernetes.io/name: gangline
  kind: Role
  rules:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    resourceNames:
    - gangline
    verbs:
    - get
    - update
- apiVersion: rbac.authorization.k8s.io/v1
  metadata:
    name: gangline-leader
    namespace: gangline-system
    labels:
      app.kubernetes.io/name: gangline
  kind: RoleBinding
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: Role
    name: gangline-leader
  subjects:
  - kind: ServiceAccount
    name: gangline
    namespace: gangline-system
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    name: gangline-outside
    labels:
      app.kubernetes.io/name: gangline
  rules:
  - apiGroups:
    - ''
    resources:
    - pods/proxy
    verbs:
    - create
    - get
    - update
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    name: gangline-viewer
    labels:
      app.kubernetes.io/name: gangline
      rbac.authorization.k8s.io/aggregate-to-view: 'true'
  rules:
  - apiGroups:
    - gangline.dev
    resources:
    - forecasts
    - jobarrays
    - jobrecords
    - podgangs
    - usages
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - gangline.dev
    resources:
    - jobarrays/status
    - podgangs/status
    verbs:
    - get
  - apiGroups:
    - jobset.x-k8s.io
    resources:
    - jobsets
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - jobset.x-k8s.io
    resources:
    - jobsets/status
    verbs:
    - get
  - apiGroups:
    - kubeflow.org
    resources:
    - jaxjobs
    - mpijobs
    - paddlejobs
    - pytorchjobs
    - tfjobs
    - xgboostjobs
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - kubeflow.org
    resources:
    - jaxjobs/status
    - mpijobs/status
    - paddlejobs/status
    - pytorchjobs/status
    - tfjobs/status
    - xgboostjobs/status
    verbs:
    - get
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - localqueues
    - workloads
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - localqueues/status
    - workloads/status
    verbs:
    - get
  - apiGroups:
    - mcad.ibm.com
    resources:
    - appwrappers
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - mcad.ibm.com
    resources:
    - appwrappers/status
    verbs:
    - get
  - apiGroups:
    - ray.io
    resources:
    - rayclusters
    - raycronjobs
    - rayjobs
    - rayservices
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ray.io
    resources:
    - rayclusters/status
    - raycronjobs/status
    - rayjobs/status
    - rayservices/status
    verbs:
    - get
  - apiGroups:
    - trainer.kubeflow.org
    resources:
    - trainingruntimes
    - trainjobs
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - trainer.kubeflow.org
    resources:
    - trainjobs/status
    verbs:
    - get
  - apiGroups:
    - workload.codeflare.dev
    resources:
    - appwrappers
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - workload.codeflare.dev
    resources:
    - appwrappers/status
    verbs:
    - get
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    name: gangline-user
    labels:
      app.kubernetes.io/name: gangline
      rbac.authorization.k8s.io/aggregate-to-edit: 'true'
      rbac.authorization.k8s.io/aggregate-to-admin: 'true'
  rules:
  - apiGroups:
    - gangline.dev
    resources:
    - forecasts
    verbs:
    - create
    - delete
    - get
    - list
    - watch
  - apiGroups:
    - gangline.dev
    resources:
    - jobarrays
    - podgangs
    verbs:
    - create
    - delete
    - deletecollection
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - gangline.dev
    resources:
    - jobarrays/status
    - podgangs/status
    verbs:
    - get
  - apiGroups:
    - gangline.dev
    resources:
    - jobrecords
    - usages
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - gangline.dev
    resources:
    - lookups
    verbs:
    - create
    - delete
    - get
  - apiGroups:
    - jobset.x-k8s.io
    resources:
    - jobsets
    verbs:
    - create
    - delete
    - deletecollection
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - jobset.x-k8s.io
    resources:
    - jobsets/status
    verbs:
    - get
  - apiGroups:
    - kubeflow.org
    resources:
    - jaxjobs
    - mpijobs
    - paddlejobs
    - pytorchjobs
    - tfjobs
    - xgboostjobs
    verbs:
    - create
    - delete
    - deletecollection
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - kubeflow.org
    resources:
    - jaxjobs/scale
    - paddlejobs/scale
    - pytorchjobs/scale
    verbs:
    - get
    - patch
    - update
  - apiGroups:
    - kubeflow.org
    resources:
    - jaxjobs/status
    - mpijobs/status
    - paddlejobs/status
    - pytorchjobs/status
    - tfjobs/status
    - xgboostjobs/status
    verbs:
    - get
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - localqueues
    - workloads
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - localqueues/status
    - workloads/status
    verbs:
    - get
  - apiGroups:
    - mcad.ibm.com
    resources:
    - appwrappers
    verbs:
    - create
    - delete
    - deletecollection
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - mcad.ibm.com
    resources:
    - appwrappers/status
    verbs:
    - get
  - apiGroups:
    - ray.io
    resources:
    - rayclusters
    - raycronjobs
    - rayjobs
    - rayservices
    verbs:
    - create
    - delete
    - deletecollection
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - ray.io
    resources:
    - rayclusters/status
    - raycronjobs/status
    - rayjobs/status
    - rayservices/status
    verbs:
    - get
  - apiGroups:
    - trainer.kubeflow.org
    resources:
    - trainingruntimes
    - trainjobs
    verbs:
    - create
    - delete
    - deletecollection
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - trainer.kubeflow.org
    resources:
    - trainjobs/status
    verbs:
    - get
  - apiGroups:
    - workload.codeflare.dev
    resources:
    - appwrappers
    verbs:
    - create
    - delete
    - deletecollection
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - workload.codeflare.dev
    resources:
    - appwrappers/status
    verbs:
    - get
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    name: gangline-administrator
    labels:
      app.kubernetes.io/name: gangline
  rules:
  - apiGroups:
    - ''
    resources:
    - limitranges
    - namespaces
    - nodes
    - persistentvolumeclaims
    - persistentvolumes
    - resourcequotas
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - pods
    verbs:
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - apps
    resources:
    - deployments
    verbs:
    - delete
    - get
  - apiGroups:
    - apps
    resources:
    - statefulsets
    verbs:
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - batch
    resources:
    - jobs
    verbs:
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - get
  - apiGroups:
    - gangline.dev
    resources:
    - forecasts
    - jobarrays
    - lookups
    - nodehealths
    - podgangs
    - queuepolicies
    - reservations
    verbs:
    - create
    - delete
    - deletecollection
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - gangline.dev
    resources:
    - jobarrays/status
    - podgangs/status
    verbs:
    - get
  - apiGroups:
    - gangline.dev
    resources:
    - jobrecords
    - usages
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - jobset.x-k8s.io
    resources:
    - jobsets
    verbs:
    - create
    - delete
    - deletecollection
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - jobset.x-k8s.io
    resources:
    - jobsets/status
    verbs:
    - get
  - apiGroups:
    - kubeflow.org
    resources:
    - jaxjobs
    - mpijobs
    - paddlejobs
    - pytorchjobs
    - tfjobs
    - xgboostjobs
    verbs:
    - create
    - delete
    - deletecollection
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - kubeflow.org
    resources:
    - jaxjobs/scale
    - paddlejobs/scale
    - pytorchjobs/scale
    verbs:
    - get
    - patch
    - update
  - apiGroups:
    - kubeflow.org
    resources:
    - jaxjobs/status
    - mpijobs/status
    - paddlejobs/status
    - pytorchjobs/status
    - tfjobs/status
    - xgboostjobs/status
    verbs:
    - get
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - admissionchecks
    - clusterqueues
    - cohorts
    - localqueues
    - multikueueclusters
    - multikueueconfigs
    - provisioningrequestconfigs
    - resourceflavors
    - topologies
    - workloadpriorityclasses
    - workloads
    verbs:
    - create
    - delete
    - deletecollection
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - localqueues/status
    - workloads/status
    verbs:
    - get
  - apiGroups:
    - leaderworkerset.x-k8s.io
    resources:
    - leaderworkersets
    verbs:
    - delete
    - get
    - list
    - watch
  - apiGroups:
    - mcad.ibm.com
    resources:
    - appwrappers
    verbs:
    - create
    - delete
    - deletecollection
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - mcad.ibm.com
    resources:
    - appwrappers/status
    verbs:
    - get
  - apiGroups:
    - node.k8s.io
    resources:
    - runtimeclasses
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - policy
    resources:
    - poddisruptionbudgets
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - quota.codeflare.dev
    resources:
    - quotasubtrees
    verbs:
    - create
    - delete
    - deletecollection
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - ray.io
    resources:
    - rayclusters
    - raycronjobs
    - rayjobs
    - rayservices
    verbs:
    - create
    - delete
    - deletecollection
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - ray.io
    resources:
    - rayclusters/status
    - raycronjobs/status
    - rayjobs/status
    - rayservices/status
    verbs:
    - get
  - apiGroups:
    - resource.k8s.io
    resources:
    - deviceclasses
    - resourceclaims
    - resourceclaimtemplates
    - resourceslices
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - scheduling.k8s.io
    resources:
    - priorityclasses
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - storage.k8s.io
    resources:
    - storageclasses
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - trainer.kubeflow.org
    resources:
    - clustertrainingruntimes
    - trainingruntimes
    - trainjobs
    verbs:
    - create
    - delete
    - deletecollection
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - trainer.kubeflow.org
    resources:
    - trainjobs/status
    verbs:
    - get
  - apiGroups:
    - workload.codeflare.dev
    resources:
    - appwrappers
    verbs:
    - create
    - delete
    - deletecollection
    - get
    - list
    - patch
    - update
    - watch
  - apiGroups:
    - workload.codeflare.dev
    resources:
    - appwrappers/status
    verbs:
    - get
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    name: gangline-dashboard
    labels:
      app.kubernetes.io/name: gangline
  rules:
  - apiGroups:
    - ''
    resources:
    - limitranges
    - namespaces
    - nodes
    - persistentvolumeclaims
    - persistentvolumes
    - pods
    - resourcequotas
    verbs:
    - list
    - watch
  - apiGroups:
    - ''
    resources:
    - pods/log
    verbs:
    - get
  - apiGroups:
    - apps
    resources:
    - statefulsets
    verbs:
    - list
    - watch
  - apiGroups:
    - authorization.k8s.io
    resources:
    - subjectaccessreviews
    verbs:
    - create
  - apiGroups:
    - batch
    resources:
    - jobs
    verbs:
    - list
    - watch
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - get
  - apiGroups:
    - gangline.dev
    resources:
    - forecasts
    - jobarrays
    - jobrecords
    - nodehealths
    - podgangs
    - queuepolicies
    - reservations
    - usages
    verbs:
    - list
    - watch
  - apiGroups:
    - jobset.x-k8s.io
    resources:
    - jobsets
    verbs:
    - list
    - watch
  - apiGroups:
    - kubeflow.org
    resources:
    - jaxjobs
    - mpijobs
    - paddlejobs
    - pytorchjobs
    - tfjobs
    - xgboostjobs
    verbs:
    - list
    - watch
  - apiGroups:
    - kueue.x-k8s.io
    resources:
    - admissionchecks
    - clusterqueues
    - cohorts
    - localqueues
    - resourceflavors
    - topologies
    - workloadpriorityclasses
    - workloads
    verbs:
    - list
    - watch
  - apiGroups:
    - leaderworkerset.x-k8s.io
    resources:
    - leaderworkersets
    verbs:
    - list
    - watch
  - apiGroups:
    - mcad.ibm.com
    resources:
    - appwrappers
    verbs:
    - list
    - watch
  - apiGroups:
    - node.k8s.io
    resources:
    - runtimeclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - policy
    resources:
    - poddisruptionbudgets
    verbs:
    - list
    - watch
  - apiGroups:
    - quota.codeflare.dev
    resources:
    - quotasubtrees
    verbs:
    - list
    - watch
  - apiGroups:
    - ray.io
    resources:
    - rayclusters
    - raycronjobs
    - rayjobs
    - rayservices
    verbs:
    - list
    - watch
  - apiGroups:
    - resource.k8s.io
    resources:
    - deviceclasses
    - resourceclaims
    - resourceclaimtemplates
    - resourceslices
    verbs:
    - list
    - watch
  - apiGroups:
    - scheduling.k8s.io
    resources:
    - priorityclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - storage.k8s.io
    resources:
    - storageclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - trainer.kubeflow.org
    resources:
    - clustertrainingruntimes
    - trainingruntimes
    - trainjobs
    verbs:
    - list
    - watch
  - apiGroups:
    - workload.codeflare.dev
    resources:
    - appwrappers
    verbs:
    - list
    - watch
