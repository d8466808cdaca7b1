# Written by `make chart`. Do not edit.
items:
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-wrap-only-what-you-may-create
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicy
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
        - apiGroups:
          - workload.codeflare.dev
          apiVersions:
          - '*'
          resources:
          - appwrappers
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - mcad.ibm.com
          apiVersions:
          - '*'
          resources:
          - appwrappers
          operations:
          - CREATE
          - UPDATE
        objectSelector: {}
      variables:
      - name: items
        expression: object.?spec.?components.orValue([]).map(i, i.?template.orValue({}))
          + object.?spec.?resources.?GenericItems.orValue([]).map(i, i.?generictemplate.orValue({}))
          + object.?spec.?resources.?Items.orValue([]).map(i, i.?template.orValue({}))
      - name: edited
        expression: oldObject == null || variables.items != oldObject.?spec.?components.orValue([]).map(i,
          i.?template.orValue({})) + oldObject.?spec.?resources.?GenericItems.orValue([]).map(i,
          i.?generictemplate.orValue({})) + oldObject.?spec.?resources.?Items.orValue([]).map(i,
          i.?template.orValue({}))
      - name: kinds
        expression: 'variables.items.filter(t, variables.edited && type(t.?kind.orValue(0))
          == string && type(t.?apiVersion.orValue(0)) == string).map(t, (t.apiVersion.contains(''/'')
          ? t.apiVersion.split(''/'')[0] : '''') + ''/'' + t.kind)'
      - name: unlisted
        expression: variables.kinds.filter(k, !(k in ['/Pod', 'batch/Job', 'apps/Deployment',
          'apps/StatefulSet', 'jobset.x-k8s.io/JobSet', 'leaderworkerset.x-k8s.io/LeaderWorkerSet',
          'ray.io/RayCluster', 'ray.io/RayJob', 'kubeflow.org/PyTorchJob', 'kubeflow.org/TFJob',
          'kubeflow.org/XGBoostJob', 'kubeflow.org/JAXJob', 'kubeflow.org/PaddleJob',
          'trainer.kubeflow.org/TrainJob', 'kubeflow.org/MPIJob', '/Service', '/ConfigMap',
          '/PersistentVolumeClaim', 'networking.k8s.io/Ingress', 'route.openshift.io/Route',
          'scheduling.x-k8s.io/PodGroup', 'scheduling.volcano.sh/PodGroup']))
      validations:
      - expression: '!(''/Pod'' in variables.kinds) || authorizer.group('''').resource(''pods'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create pods here, so you may not wrap a Pod
        reason: Forbidden
      - expression: '!(''batch/Job'' in variables.kinds) || authorizer.group(''batch'').resource(''jobs'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create jobs.batch here, so you may not wrap a Job
        reason: Forbidden
      - expression: '!(''apps/Deployment'' in variables.kinds) || authorizer.group(''apps'').resource(''deployments'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create deployments.apps here, so you may not wrap a Deployment
        reason: Forbidden
      - expression: '!(''apps/StatefulSet'' in variables.kinds) || authorizer.group(''apps'').resource(''statefulsets'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create statefulsets.apps here, so you may not wrap a
          StatefulSet
        reason: Forbidden
      - expression: '!(''jobset.x-k8s.io/JobSet'' in variables.kinds) || authorizer.group(''jobset.x-k8s.io'').resource(''jobsets'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create jobsets.jobset.x-k8s.io here, so you may not wrap
          a JobSet
        reason: Forbidden
      - expression: '!(''leaderworkerset.x-k8s.io/LeaderWorkerSet'' in variables.kinds)
          || authorizer.group(''leaderworkerset.x-k8s.io'').resource(''leaderworkersets'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create leaderworkersets.leaderworkerset.x-k8s.io here,
          so you may not wrap a LeaderWorkerSet
        reason: Forbidden
      - expression: '!(''ray.io/RayCluster'' in variables.kinds) || authorizer.group(''ray.io'').resource(''rayclusters'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create rayclusters.ray.io here, so you may not wrap a
          RayCluster
        reason: Forbidden
      - expression: '!(''ray.io/RayJob'' in variables.kinds) || authorizer.group(''ray.io'').resource(''rayjobs'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create rayjobs.ray.io here, so you may not wrap a RayJob
        reason: Forbidden
      - expression: '!(''kubeflow.org/PyTorchJob'' in variables.kinds) || authorizer.group(''kubeflow.org'').resource(''pytorchjobs'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create pytorchjobs.kubeflow.org here, so you may not
          wrap a PyTorchJob
        reason: Forbidden
      - expression: '!(''kubeflow.org/TFJob'' in variables.kinds) || authorizer.group(''kubeflow.org'').resource(''tfjobs'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create tfjobs.kubeflow.org here, so you may not wrap
          a TFJob
        reason: Forbidden
      - expression: '!(''kubeflow.org/XGBoostJob'' in variables.kinds) || authorizer.group(''kubeflow.org'').resource(''xgboostjobs'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create xgboostjobs.kubeflow.org here, so you may not
          wrap a XGBoostJob
        reason: Forbidden
      - expression: '!(''kubeflow.org/JAXJob'' in variables.kinds) || authorizer.group(''kubeflow.org'').resource(''jaxjobs'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create jaxjobs.kubeflow.org here, so you may not wrap
          a JAXJob
        reason: Forbidden
      - expression: '!(''kubeflow.org/PaddleJob'' in variables.kinds) || authorizer.group(''kubeflow.org'').resource(''paddlejobs'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create paddlejobs.kubeflow.org here, so you may not wrap
          a PaddleJob
        reason: Forbidden
      - expression: '!(''trainer.kubeflow.org/TrainJob'' in variables.kinds) || authorizer.group(''trainer.kubeflow.org'').resource(''trainjobs'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create trainjobs.trainer.kubeflow.org here, so you may
          not wrap a TrainJob
        reason: Forbidden
      - expression: '!(''kubeflow.org/MPIJob'' in variables.kinds) || authorizer.group(''kubeflow.org'').resource(''mpijobs'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create mpijobs.kubeflow.org here, so you may not wrap
          a MPIJob
        reason: Forbidden
      - expression: '!(''/Service'' in variables.kinds) || authorizer.group('''').resource(''services'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create services here, so you may not wrap a Service
        reason: Forbidden
      - expression: '!(''/ConfigMap'' in variables.kinds) || authorizer.group('''').resource(''configmaps'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create configmaps here, so you may not wrap a ConfigMap
        reason: Forbidden
      - expression: '!(''/PersistentVolumeClaim'' in variables.kinds) || authorizer.group('''').resource(''persistentvolumeclaims'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create persistentvolumeclaims here, so you may not wrap
          a PersistentVolumeClaim
        reason: Forbidden
      - expression: '!(''networking.k8s.io/Ingress'' in variables.kinds) || authorizer.group(''networking.k8s.io'').resource(''ingresses'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create ingresses.networking.k8s.io here, so you may not
          wrap a Ingress
        reason: Forbidden
      - expression: '!(''route.openshift.io/Route'' in variables.kinds) || authorizer.group(''route.openshift.io'').resource(''routes'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create routes.route.openshift.io here, so you may not
          wrap a Route
        reason: Forbidden
      - expression: '!(''scheduling.x-k8s.io/PodGroup'' in variables.kinds) || authorizer.group(''scheduling.x-k8s.io'').resource(''podgroups'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create podgroups.scheduling.x-k8s.io here, so you may
          not wrap a PodGroup
        reason: Forbidden
      - expression: '!(''scheduling.volcano.sh/PodGroup'' in variables.kinds) || authorizer.group(''scheduling.volcano.sh'').resource(''podgroups'').namespace(request.namespace).check(''create'').allowed()'
        message: you may not create podgroups.scheduling.volcano.sh here, so you may
          not wrap a PodGroup
        reason: Forbidden
      - expression: size(variables.unlisted) == 0 || authorizer.group('*').resource('*').namespace(request.namespace).check('create').allowed()
        messageExpression: variables.unlisted[0].split('/')[1] + ' cannot be wrapped;
          the allowed kinds are ConfigMap, Deployment, Ingress, JAXJob, Job, JobSet,
          LeaderWorkerSet, MPIJob, PaddleJob, PersistentVolumeClaim, Pod, PodGroup,
          PyTorchJob, RayCluster, RayJob, Route, Service, StatefulSet, TFJob, TrainJob,
          XGBoostJob'
        reason: Forbidden
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-wrap-only-what-you-may-create
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicyBinding
    spec:
      policyName: gangline-wrap-only-what-you-may-create
      validationActions:
      - Deny
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-array-only-what-you-may-create
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicy
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
        - apiGroups:
          - gangline.dev
          apiVersions:
          - '*'
          resources:
          - jobarrays
          operations:
          - CREATE
          - UPDATE
        objectSelector: {}
      validations:
      - expression: (oldObject != null && object.?spec.?template == oldObject.?spec.?template)
          || object.?spec.?template.?kind.orValue('') != 'RayJob' || authorizer.group('ray.io').resource('rayjobs').namespace(request.namespace).check('create').allowed()
        message: you may not create rayjobs.ray.io here, so you may not make an array
          of them
        reason: Forbidden
      - expression: (oldObject != null && object.?spec.?template == oldObject.?spec.?template)
          || object.?spec.?template.?kind.orValue('') != 'PyTorchJob' || authorizer.group('kubeflow.org').resource('pytorchjobs').namespace(request.namespace).check('create').allowed()
        message: you may not create pytorchjobs.kubeflow.org here, so you may not
          make an array of them
        reason: Forbidden
      - expression: (oldObject != null && object.?spec.?template == oldObject.?spec.?template)
          || object.?spec.?template.?kind.orValue('') != 'TFJob' || authorizer.group('kubeflow.org').resource('tfjobs').namespace(request.namespace).check('create').allowed()
        message: you may not create tfjobs.kubeflow.org here, so you may not make
          an array of them
        reason: Forbidden
      - expression: (oldObject != null && object.?spec.?template == oldObject.?spec.?template)
          || object.?spec.?template.?kind.orValue('') != 'XGBoostJob' || authorizer.group('kubeflow.org').resource('xgboostjobs').namespace(request.namespace).check('create').allowed()
        message: you may not create xgboostjobs.kubeflow.org here, so you may not
          make an array of them
        reason: Forbidden
      - expression: (oldObject != null && object.?spec.?template == oldObject.?spec.?template)
          || object.?spec.?template.?kind.orValue('') != 'JAXJob' || authorizer.group('kubeflow.org').resource('jaxjobs').namespace(request.namespace).check('create').allowed()
        message: you may not create jaxjobs.kubeflow.org here, so you may not make
          an array of them
        reason: Forbidden
      - expression: (oldObject != null && object.?spec.?template == oldObject.?spec.?template)
          || object.?spec.?template.?kind.orValue('') != 'PaddleJob' || authorizer.group('kubeflow.org').resource('paddlejobs').namespace(request.namespace).check('create').allowed()
        message: you may not create paddlejobs.kubeflow.org here, so you may not make
          an array of them
        reason: Forbidden
      - expression: (oldObject != null && object.?spec.?template == oldObject.?spec.?template)
          || object.?spec.?template.?kind.orValue('') != 'JobSet' || authorizer.group('jobset.x-k8s.io').resource('jobsets').namespace(request.namespace).check('create').allowed()
        message: you may not create jobsets.jobset.x-k8s.io here, so you may not make
          an array of them
        reason: Forbidden
      - expression: (oldObject != null && object.?spec.?template == oldObject.?spec.?template)
          || object.?spec.?template.?kind.orValue('') != 'TrainJob' || authorizer.group('trainer.kubeflow.org').resource('trainjobs').namespace(request.namespace).check('create').allowed()
        message: you may not create trainjobs.trainer.kubeflow.org here, so you may
          not make an array of them
        reason: Forbidden
      - expression: (oldObject != null && object.?spec.?template == oldObject.?spec.?template)
          || object.?spec.?template.?kind.orValue('') != 'MPIJob' || authorizer.group('kubeflow.org').resource('mpijobs').namespace(request.namespace).check('create').allowed()
        message: you may not create mpijobs.kubeflow.org here, so you may not make
          an array of them
        reason: Forbidden
      - expression: (oldObject != null && object.?spec.?template == oldObject.?spec.?template)
          || object.?spec.?template.?kind.orValue('') != 'Job' || authorizer.group('batch').resource('jobs').namespace(request.namespace).check('create').allowed()
        message: you may not create jobs.batch here, so you may not make an array
          of them
        reason: Forbidden
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-array-only-what-you-may-create
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicyBinding
    spec:
      policyName: gangline-array-only-what-you-may-create
      validationActions:
      - Deny
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-network-rules-only-if-you-may
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicy
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
        - apiGroups:
          - ray.io
          apiVersions:
          - '*'
          resources:
          - rayclusters
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - ray.io
          apiVersions:
          - '*'
          resources:
          - rayjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - workload.codeflare.dev
          apiVersions:
          - '*'
          resources:
          - appwrappers
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - mcad.ibm.com
          apiVersions:
          - '*'
          resources:
          - appwrappers
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - gangline.dev
          apiVersions:
          - '*'
          resources:
          - jobarrays
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - ray.io
          apiVersions:
          - '*'
          resources:
          - rayservices
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - ray.io
          apiVersions:
          - '*'
          resources:
          - raycronjobs
          operations:
          - CREATE
          - UPDATE
        objectSelector: {}
      matchConditions:
      - name: if-0
        expression: request.userInfo.username != 'system:serviceaccount:gangline-system:gangline'
      variables:
      - name: given
        expression: ([dyn(object), dyn(object).?spec.?template.orValue({})] + dyn(object).?spec.?components.orValue([]).map(i,
          i.?template.orValue({})) + dyn(object).?spec.?resources.?GenericItems.orValue([]).map(i,
          i.?generictemplate.orValue({})) + dyn(object).?spec.?resources.?Items.orValue([]).map(i,
          i.?template.orValue({}))).map(t, [t.?spec.?networkPolicy.orValue(false),
          t.?spec.?rayClusterSpec.?networkPolicy.orValue(false), t.?spec.?rayClusterConfig.?networkPolicy.orValue(false),
          t.?spec.?jobTemplate.?rayClusterSpec.?networkPolicy.orValue(false)].filter(p,
          type(p) == map)).filter(some, size(some) > 0)
      validations:
      - expression: size(variables.given) == 0 || (oldObject != null && variables.given
          == ([dyn(oldObject), dyn(oldObject).?spec.?template.orValue({})] + dyn(oldObject).?spec.?components.orValue([]).map(i,
          i.?template.orValue({})) + dyn(oldObject).?spec.?resources.?GenericItems.orValue([]).map(i,
          i.?generictemplate.orValue({})) + dyn(oldObject).?spec.?resources.?Items.orValue([]).map(i,
          i.?template.orValue({}))).map(t, [t.?spec.?networkPolicy.orValue(false),
          t.?spec.?rayClusterSpec.?networkPolicy.orValue(false), t.?spec.?rayClusterConfig.?networkPolicy.orValue(false),
          t.?spec.?jobTemplate.?rayClusterSpec.?networkPolicy.orValue(false)].filter(p,
          type(p) == map)).filter(some, size(some) > 0)) || authorizer.group('networking.k8s.io').resource('networkpolicies').namespace(request.namespace).check('create').allowed()
        message: you may not create networkpolicies.networking.k8s.io here, so you
          may not give a Ray cluster a networkPolicy
        reason: Forbidden
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-network-rules-only-if-you-may
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicyBinding
    spec:
      policyName: gangline-network-rules-only-if-you-may
      validationActions:
      - Deny
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-queued-jobs-start-suspended
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicy
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
        - apiGroups:
          - batch
          apiVersions:
          - '*'
          resources:
          - jobs
          operations:
          - CREATE
          - UPDATE
        objectSelector:
          matchExpressions:
          - key: kueue.x-k8s.io/queue-name
            operator: Exists
      matchConditions:
      - name: if-0
        expression: request.userInfo.username != 'system:serviceaccount:gangline-system:gangline'
      - name: if-1
        expression: object.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue()
      - name: if-2
        expression: '!(object.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.kind == ''JobSet'') && (optional.of(dyn(object)).?spec.?template.?metadata.?labels[?''gangline.dev/job-uid''].hasValue()
          && optional.of(dyn(object)).?spec.?template.?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in [''gangline.dev/placement'', ''kueue.x-k8s.io/admission''])))'
      validations:
      - expression: '!(object != null && !object.spec.?suspend.orValue(false)) ||
          (oldObject != null && !oldObject.spec.?suspend.orValue(false) && oldObject.?metadata.?labels[?''kueue.x-k8s.io/queue-name''].hasValue())'
        message: 'a Job with the label kueue.x-k8s.io/queue-name needs `suspend: true`,
          which only Gangline lifts'
        reason: Forbidden
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-queued-jobs-start-suspended
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicyBinding
    spec:
      policyName: gangline-queued-jobs-start-suspended
      validationActions:
      - Deny
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-queue-label-needs-a-wrapper
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicy
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
        - apiGroups:
          - ''
          apiVersions:
          - '*'
          resources:
          - pods
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - apps
          apiVersions:
          - '*'
          resources:
          - deployments
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - apps
          apiVersions:
          - '*'
          resources:
          - statefulsets
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - leaderworkerset.x-k8s.io
          apiVersions:
          - '*'
          resources:
          - leaderworkersets
          operations:
          - CREATE
          - UPDATE
        objectSelector:
          matchExpressions:
          - key: kueue.x-k8s.io/queue-name
            operator: Exists
      matchConditions:
      - name: if-0
        expression: request.userInfo.username != 'system:serviceaccount:gangline-system:gangline'
      - name: if-1
        expression: object.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue()
      validations:
      - expression: (oldObject != null && oldObject.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue())
          || (optional.of(dyn(object)).?metadata.?labels[?'gangline.dev/job-uid'].hasValue()
          && optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in ['gangline.dev/placement', 'kueue.x-k8s.io/admission'])) ||
          !(request.kind.kind == 'JobSet')
        message: 'the label kueue.x-k8s.io/queue-name does not queue this kind by
          itself: put it in an AppWrapper, and label that'
        reason: Forbidden
      - expression: (oldObject != null && oldObject.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue())
          || (optional.of(dyn(object)).?metadata.?labels[?'gangline.dev/job-uid'].hasValue()
          && optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in ['gangline.dev/placement', 'kueue.x-k8s.io/admission'])) ||
          !(request.kind.kind == 'Pod') || optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in ['gangline.dev/placement', 'kueue.x-k8s.io/admission'])
        message: 'a pod with the label kueue.x-k8s.io/queue-name needs `schedulingGates:
          [{name: gangline.dev/placement}]` from its start, and so no nodeName'
        reason: Forbidden
      - expression: (oldObject != null && oldObject.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue())
          || (optional.of(dyn(object)).?metadata.?labels[?'gangline.dev/job-uid'].hasValue()
          && optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in ['gangline.dev/placement', 'kueue.x-k8s.io/admission'])) ||
          !(request.kind.kind == 'Deployment') || ((!optional.of(dyn(object)).?spec.?template.hasValue()
          || (optional.of(dyn(object)).?spec.?template.?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in ['gangline.dev/placement', 'kueue.x-k8s.io/admission']) &&
          optional.of(dyn(object)).?spec.?template.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue())))
        message: 'a Deployment with the label kueue.x-k8s.io/queue-name needs it and
          `schedulingGates: [{name: gangline.dev/placement}]` in its template'
        reason: Forbidden
      - expression: (oldObject != null && oldObject.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue())
          || (optional.of(dyn(object)).?metadata.?labels[?'gangline.dev/job-uid'].hasValue()
          && optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in ['gangline.dev/placement', 'kueue.x-k8s.io/admission'])) ||
          !(request.kind.kind == 'StatefulSet') || ((!optional.of(dyn(object)).?spec.?template.hasValue()
          || (optional.of(dyn(object)).?spec.?template.?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in ['gangline.dev/placement', 'kueue.x-k8s.io/admission']) &&
          optional.of(dyn(object)).?spec.?template.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue())))
        message: 'a StatefulSet with the label kueue.x-k8s.io/queue-name needs it
          and `schedulingGates: [{name: gangline.dev/placement}]` in its template'
        reason: Forbidden
      - expression: (oldObject != null && oldObject.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue())
          || (optional.of(dyn(object)).?metadata.?labels[?'gangline.dev/job-uid'].hasValue()
          && optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in ['gangline.dev/placement', 'kueue.x-k8s.io/admission'])) ||
          !(request.kind.kind == 'LeaderWorkerSet') || ((!optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.hasValue()
          || (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in ['gangline.dev/placement', 'kueue.x-k8s.io/admission']) &&
          optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue()))
          && (!optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.hasValue()
          || (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in ['gangline.dev/placement', 'kueue.x-k8s.io/admission']) &&
          optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue())))
        message: 'a LeaderWorkerSet with the label kueue.x-k8s.io/queue-name needs
          it and `schedulingGates: [{name: gangline.dev/placement}]` in its template'
        reason: Forbidden
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-queue-label-needs-a-wrapper
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicyBinding
    spec:
      policyName: gangline-queue-label-needs-a-wrapper
      validationActions:
      - Deny
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-only-gangline-grants-room
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicy
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
        - apiGroups:
          - ''
          apiVersions:
          - '*'
          resources:
          - pods
          operations:
          - CREATE
          - UPDATE
        objectSelector:
          matchExpressions:
          - key: gangline.dev/job-uid
            operator: Exists
      matchConditions:
      - name: if-0
        expression: request.userInfo.username != 'system:serviceaccount:gangline-system:gangline'
      validations:
      - expression: oldObject != null || !(optional.of(dyn(object)).?metadata.?labels[?'gangline.dev/pod-set'].hasValue()
          || ((optional.of(dyn(object)).?spec.?containers.orValue([]) + optional.of(dyn(object)).?spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(name, name.contains('/') && !name.contains('kubernetes.io/')
          && string(c.resources.limits[name]) != '0')) || size(optional.of(dyn(object)).?spec.?resourceClaims.orValue([]))
          > 0)) || optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in ['gangline.dev/placement', 'kueue.x-k8s.io/admission'])
        message: a pod with the label gangline.dev/job-uid needs the gate gangline.dev/placement
          in its template
        reason: Forbidden
      - expression: 'oldObject == null ? !optional.of(dyn(object)).?metadata.?annotations[?''gangline.dev/slot''].hasValue()
          : optional.of(dyn(object)).?metadata.?annotations[?''gangline.dev/slot'']
          == optional.of(dyn(oldObject)).?metadata.?annotations[?''gangline.dev/slot'']'
        message: only Gangline writes the annotation gangline.dev/slot
        reason: Forbidden
      - expression: oldObject == null || optional.of(dyn(object)).?metadata.?labels[?'gangline.dev/job-uid']
          == optional.of(dyn(oldObject)).?metadata.?labels[?'gangline.dev/job-uid']
        message: only Gangline writes the label gangline.dev/job-uid
        reason: Forbidden
      - expression: oldObject == null || !optional.of(dyn(oldObject)).?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in ['gangline.dev/placement', 'kueue.x-k8s.io/admission']) ||
          optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in ['gangline.dev/placement', 'kueue.x-k8s.io/admission'])
        message: only Gangline lifts the gate gangline.dev/placement
        reason: Forbidden
      - expression: oldObject != null || (optional.of(dyn(object)).?metadata.?annotations[?'gangline.dev/user'].orValue(request.userInfo.username)
          == request.userInfo.username) || (object.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.?controller.orValue(false) && true) && (request.userInfo.username
          == 'system:kube-controller-manager' || 'system:masters' in request.userInfo.groups
          || (request.userInfo.username.startsWith('system:serviceaccount:') && !request.userInfo.username.startsWith('system:serviceaccount:'
          + request.namespace + ':')))) || authorizer.group('').resource('users').check('impersonate').allowed()
        messageExpression: '''the annotation gangline.dev/user must be left out, or
          be your own name, '' + request.userInfo.username'
        reason: Forbidden
      - expression: oldObject == null || ((!optional.of(dyn(object)).?metadata.?annotations[?'gangline.dev/user'].hasValue()
          || optional.of(dyn(object)).?metadata.?annotations[?'gangline.dev/user'].value()
          == optional.of(dyn(oldObject)).?metadata.?annotations[?'gangline.dev/user'].orValue(request.userInfo.username)))
          || (object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
          && true) && (request.userInfo.username == 'system:kube-controller-manager'
          || 'system:masters' in request.userInfo.groups || (request.userInfo.username.startsWith('system:serviceaccount:')
          && !request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace
          + ':')))) || authorizer.group('').resource('users').check('impersonate').allowed()
        message: the annotation gangline.dev/user cannot be changed
        reason: Forbidden
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-only-gangline-grants-room
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicyBinding
    spec:
      policyName: gangline-only-gangline-grants-room
      validationActions:
      - Deny
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-user-is-who-asks
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicy
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
        - apiGroups:
          - ray.io
          apiVersions:
          - '*'
          resources:
          - rayclusters
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - ray.io
          apiVersions:
          - '*'
          resources:
          - rayjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - kubeflow.org
          apiVersions:
          - '*'
          resources:
          - pytorchjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - kubeflow.org
          apiVersions:
          - '*'
          resources:
          - tfjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - kubeflow.org
          apiVersions:
          - '*'
          resources:
          - xgboostjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - kubeflow.org
          apiVersions:
          - '*'
          resources:
          - jaxjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - kubeflow.org
          apiVersions:
          - '*'
          resources:
          - paddlejobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - jobset.x-k8s.io
          apiVersions:
          - '*'
          resources:
          - jobsets
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - trainer.kubeflow.org
          apiVersions:
          - '*'
          resources:
          - trainjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - kubeflow.org
          apiVersions:
          - '*'
          resources:
          - mpijobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - batch
          apiVersions:
          - '*'
          resources:
          - jobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - workload.codeflare.dev
          apiVersions:
          - '*'
          resources:
          - appwrappers
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - workload.codeflare.dev
          apiVersions:
          - '*'
          resources:
          - appwrappers
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - mcad.ibm.com
          apiVersions:
          - '*'
          resources:
          - appwrappers
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - apps
          apiVersions:
          - '*'
          resources:
          - statefulsets
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - gangline.dev
          apiVersions:
          - '*'
          resources:
          - podgangs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - gangline.dev
          apiVersions:
          - '*'
          resources:
          - jobarrays
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - ray.io
          apiVersions:
          - '*'
          resources:
          - rayservices
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - ray.io
          apiVersions:
          - '*'
          resources:
          - raycronjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - apps
          apiVersions:
          - '*'
          resources:
          - deployments
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - apps
          apiVersions:
          - '*'
          resources:
          - replicasets
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - batch
          apiVersions:
          - '*'
          resources:
          - cronjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - leaderworkerset.x-k8s.io
          apiVersions:
          - '*'
          resources:
          - leaderworkersets
          operations:
          - CREATE
          - UPDATE
        objectSelector: {}
      matchConditions:
      - name: if-0
        expression: request.userInfo.username != 'system:serviceaccount:gangline-system:gangline'
      validations:
      - expression: oldObject != null || (optional.of(dyn(object)).?metadata.?annotations[?'gangline.dev/user'].orValue(request.userInfo.username)
          == request.userInfo.username && optional.of(dyn(object)).?spec.?template.?metadata.?annotations[?'gangline.dev/user'].orValue(request.userInfo.username)
          == request.userInfo.username && optional.of(dyn(object)).?spec.?jobTemplate.?metadata.?annotations[?'gangline.dev/user'].orValue(request.userInfo.username)
          == request.userInfo.username && optional.of(dyn(object)).?spec.?jobTemplate.?spec.?template.?metadata.?annotations[?'gangline.dev/user'].orValue(request.userInfo.username)
          == request.userInfo.username && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?'gangline.dev/user'].orValue(request.userInfo.username)
          == request.userInfo.username && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?'gangline.dev/user'].orValue(request.userInfo.username)
          == request.userInfo.username) || (object.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.?controller.orValue(false) && true) && (request.userInfo.username
          == 'system:kube-controller-manager' || 'system:masters' in request.userInfo.groups
          || (request.userInfo.username.startsWith('system:serviceaccount:') && !request.userInfo.username.startsWith('system:serviceaccount:'
          + request.namespace + ':')))) || authorizer.group('').resource('users').check('impersonate').allowed()
        messageExpression: '''the annotation gangline.dev/user must be left out, or
          be your own name, '' + request.userInfo.username'
        reason: Forbidden
      - expression: oldObject == null || ((!optional.of(dyn(object)).?metadata.?annotations[?'gangline.dev/user'].hasValue()
          || optional.of(dyn(object)).?metadata.?annotations[?'gangline.dev/user'].value()
          == optional.of(dyn(oldObject)).?metadata.?annotations[?'gangline.dev/user'].orValue(request.userInfo.username))
          && (!optional.of(dyn(object)).?spec.?template.?metadata.?annotations[?'gangline.dev/user'].hasValue()
          || optional.of(dyn(object)).?spec.?template.?metadata.?annotations[?'gangline.dev/user'].value()
          == optional.of(dyn(oldObject)).?spec.?template.?metadata.?annotations[?'gangline.dev/user'].orValue(request.userInfo.username))
          && (!optional.of(dyn(object)).?spec.?jobTemplate.?metadata.?annotations[?'gangline.dev/user'].hasValue()
          || optional.of(dyn(object)).?spec.?jobTemplate.?metadata.?annotations[?'gangline.dev/user'].value()
          == optional.of(dyn(oldObject)).?spec.?jobTemplate.?metadata.?annotations[?'gangline.dev/user'].orValue(request.userInfo.username))
          && (!optional.of(dyn(object)).?spec.?jobTemplate.?spec.?template.?metadata.?annotations[?'gangline.dev/user'].hasValue()
          || optional.of(dyn(object)).?spec.?jobTemplate.?spec.?template.?metadata.?annotations[?'gangline.dev/user'].value()
          == optional.of(dyn(oldObject)).?spec.?jobTemplate.?spec.?template.?metadata.?annotations[?'gangline.dev/user'].orValue(request.userInfo.username))
          && (!optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?'gangline.dev/user'].hasValue()
          || optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?'gangline.dev/user'].value()
          == optional.of(dyn(oldObject)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?'gangline.dev/user'].orValue(request.userInfo.username))
          && (!optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?'gangline.dev/user'].hasValue()
          || optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?'gangline.dev/user'].value()
          == optional.of(dyn(oldObject)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?'gangline.dev/user'].orValue(request.userInfo.username)))
          || (object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
          && true) && (request.userInfo.username == 'system:kube-controller-manager'
          || 'system:masters' in request.userInfo.groups || (request.userInfo.username.startsWith('system:serviceaccount:')
          && !request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace
          + ':')))) || authorizer.group('').resource('users').check('impersonate').allowed()
        message: the annotation gangline.dev/user cannot be changed
        reason: Forbidden
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-user-is-who-asks
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicyBinding
    spec:
      policyName: gangline-user-is-who-asks
      validationActions:
      - Deny
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-pods-user-is-who-asks
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicy
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
        - apiGroups:
          - ''
          apiVersions:
          - '*'
          resources:
          - pods
          operations:
          - CREATE
          - UPDATE
        objectSelector:
          matchExpressions:
          - key: gangline.dev/job-uid
            operator: DoesNotExist
      matchConditions:
      - name: if-0
        expression: request.userInfo.username != 'system:serviceaccount:gangline-system:gangline'
      validations:
      - expression: oldObject != null || (optional.of(dyn(object)).?metadata.?annotations[?'gangline.dev/user'].orValue(request.userInfo.username)
          == request.userInfo.username) || (object.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.?controller.orValue(false) && true) && (request.userInfo.username
          == 'system:kube-controller-manager' || 'system:masters' in request.userInfo.groups
          || (request.userInfo.username.startsWith('system:serviceaccount:') && !request.userInfo.username.startsWith('system:serviceaccount:'
          + request.namespace + ':')))) || authorizer.group('').resource('users').check('impersonate').allowed()
        messageExpression: '''the annotation gangline.dev/user must be left out, or
          be your own name, '' + request.userInfo.username'
        reason: Forbidden
      - expression: oldObject == null || ((!optional.of(dyn(object)).?metadata.?annotations[?'gangline.dev/user'].hasValue()
          || optional.of(dyn(object)).?metadata.?annotations[?'gangline.dev/user'].value()
          == optional.of(dyn(oldObject)).?metadata.?annotations[?'gangline.dev/user'].orValue(request.userInfo.username)))
          || (object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
          && true) && (request.userInfo.username == 'system:kube-controller-manager'
          || 'system:masters' in request.userInfo.groups || (request.userInfo.username.startsWith('system:serviceaccount:')
          && !request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace
          + ':')))) || authorizer.group('').resource('users').check('impersonate').allowed()
        message: the annotation gangline.dev/user cannot be changed
        reason: Forbidden
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-pods-user-is-who-asks
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicyBinding
    spec:
      policyName: gangline-pods-user-is-who-asks
      validationActions:
      - Deny
- when:
  - mutating=false,deny=false
  - mutating=true,deny=false
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-gpus-wait-in-a-queue
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicy
    spec:
      failurePolicy: Ignore
      paramKind:
        apiVersion: kueue.x-k8s.io/v1beta2
        kind: LocalQueue
      matchConstraints:
        resourceRules:
        - apiGroups:
          - ''
          apiVersions:
          - '*'
          resources:
          - pods
          operations:
          - CREATE
        objectSelector:
          matchExpressions:
          - key: gangline.dev/job-uid
            operator: DoesNotExist
      matchConditions:
      - name: if-0
        expression: request.userInfo.username != 'system:serviceaccount:gangline-system:gangline'
      - name: if-1
        expression: '!(request.namespace in [''kube-system'', ''kube-public'', ''kube-node-lease'',
          ''kueue-system'', ''gangline-system''])'
      - name: if-2
        expression: '!optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in [''gangline.dev/placement'', ''kueue.x-k8s.io/admission''])'
      - name: if-3
        expression: ((optional.of(dyn(object)).?spec.?containers.orValue([]) + optional.of(dyn(object)).?spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(name, name.contains('/') && !name.contains('kubernetes.io/')
          && string(c.resources.limits[name]) != '0')) || size(optional.of(dyn(object)).?spec.?resourceClaims.orValue([]))
          > 0)
      - name: if-4
        expression: '!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
          && owner.kind == ''DaemonSet'')'
      validations:
      - expression: '!params.?metadata.?annotations[?''gangline.dev/closed-until''].hasValue()'
        message: 'GPUs that this namespace took without queueing are being reclaimed;
          for this pod, give it `schedulingGates: [{name: gangline.dev/placement}]`
          and no nodeName, or a Job `suspend: true` and the label kueue.x-k8s.io/queue-name'
        reason: Forbidden
- when:
  - mutating=false,deny=false
  - mutating=false,deny=true
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-gpus-wait-in-a-queue
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicyBinding
    spec:
      policyName: gangline-gpus-wait-in-a-queue
      validationActions:
      - Deny
      paramRef:
        name: default
        parameterNotFoundAction: Allow
- when:
  - mutating=false,deny=true
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-gpus-wait-in-a-queue
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicy
    spec:
      failurePolicy: Ignore
      paramKind:
        apiVersion: kueue.x-k8s.io/v1beta2
        kind: LocalQueue
      matchConstraints:
        resourceRules:
        - apiGroups:
          - ''
          apiVersions:
          - '*'
          resources:
          - pods
          operations:
          - CREATE
        objectSelector:
          matchExpressions:
          - key: gangline.dev/job-uid
            operator: DoesNotExist
      matchConditions:
      - name: if-0
        expression: request.userInfo.username != 'system:serviceaccount:gangline-system:gangline'
      - name: if-1
        expression: '!(request.namespace in [''kube-system'', ''kube-public'', ''kube-node-lease'',
          ''kueue-system'', ''gangline-system''])'
      - name: if-2
        expression: '!optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in [''gangline.dev/placement'', ''kueue.x-k8s.io/admission''])'
      - name: if-3
        expression: ((optional.of(dyn(object)).?spec.?containers.orValue([]) + optional.of(dyn(object)).?spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(name, name.contains('/') && !name.contains('kubernetes.io/')
          && string(c.resources.limits[name]) != '0')) || size(optional.of(dyn(object)).?spec.?resourceClaims.orValue([]))
          > 0)
      - name: if-4
        expression: '!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
          && owner.kind == ''DaemonSet'')'
      validations:
      - expression: 'false'
        message: 'a pod with a GPU must wait in this namespace''s queue: give it `schedulingGates:
          [{name: gangline.dev/placement}]` and no nodeName, or a Job `suspend: true`
          and the label kueue.x-k8s.io/queue-name'
        reason: Forbidden
- when:
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-queue-label-needs-a-wrapper
      labels:
        app.kubernetes.io/name: gangline
    kind: ValidatingAdmissionPolicy
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
        - apiGroups:
          - ''
          apiVersions:
          - '*'
          resources:
          - pods
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - apps
          apiVersions:
          - '*'
          resources:
          - deployments
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - apps
          apiVersions:
          - '*'
          resources:
          - statefulsets
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - leaderworkerset.x-k8s.io
          apiVersions:
          - '*'
          resources:
          - leaderworkersets
          operations:
          - CREATE
          - UPDATE
        objectSelector:
          matchExpressions:
          - key: kueue.x-k8s.io/queue-name
            operator: Exists
      matchConditions:
      - name: if-0
        expression: request.userInfo.username != 'system:serviceaccount:gangline-system:gangline'
      - name: if-1
        expression: object.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue()
      validations:
      - expression: (oldObject != null && oldObject.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue())
          || (optional.of(dyn(object)).?metadata.?labels[?'gangline.dev/job-uid'].hasValue()
          && optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in ['gangline.dev/placement', 'kueue.x-k8s.io/admission'])) ||
          !(request.kind.kind == 'JobSet')
        message: 'the label kueue.x-k8s.io/queue-name does not queue this kind by
          itself: put it in an AppWrapper, and label that'
        reason: Forbidden
      - expression: (oldObject != null && oldObject.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue())
          || (optional.of(dyn(object)).?metadata.?labels[?'gangline.dev/job-uid'].hasValue()
          && optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in ['gangline.dev/placement', 'kueue.x-k8s.io/admission'])) ||
          !(request.kind.kind == 'Pod') || optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in ['gangline.dev/placement', 'kueue.x-k8s.io/admission'])
        message: 'a pod with the label kueue.x-k8s.io/queue-name needs `schedulingGates:
          [{name: gangline.dev/placement}]` from its start, and so no nodeName'
        reason: Forbidden
- when:
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-say-who-asks
      labels:
        app.kubernetes.io/name: gangline
    kind: MutatingAdmissionPolicy
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
        - apiGroups:
          - ray.io
          apiVersions:
          - '*'
          resources:
          - rayclusters
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - ray.io
          apiVersions:
          - '*'
          resources:
          - rayjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - kubeflow.org
          apiVersions:
          - '*'
          resources:
          - pytorchjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - kubeflow.org
          apiVersions:
          - '*'
          resources:
          - tfjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - kubeflow.org
          apiVersions:
          - '*'
          resources:
          - xgboostjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - kubeflow.org
          apiVersions:
          - '*'
          resources:
          - jaxjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - kubeflow.org
          apiVersions:
          - '*'
          resources:
          - paddlejobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - jobset.x-k8s.io
          apiVersions:
          - '*'
          resources:
          - jobsets
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - trainer.kubeflow.org
          apiVersions:
          - '*'
          resources:
          - trainjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - kubeflow.org
          apiVersions:
          - '*'
          resources:
          - mpijobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - workload.codeflare.dev
          apiVersions:
          - '*'
          resources:
          - appwrappers
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - workload.codeflare.dev
          apiVersions:
          - '*'
          resources:
          - appwrappers
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - mcad.ibm.com
          apiVersions:
          - '*'
          resources:
          - appwrappers
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - gangline.dev
          apiVersions:
          - '*'
          resources:
          - podgangs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - gangline.dev
          apiVersions:
          - '*'
          resources:
          - jobarrays
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - ray.io
          apiVersions:
          - '*'
          resources:
          - rayservices
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - ray.io
          apiVersions:
          - '*'
          resources:
          - raycronjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - batch
          apiVersions:
          - '*'
          resources:
          - cronjobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - batch
          apiVersions:
          - '*'
          resources:
          - jobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - apps
          apiVersions:
          - '*'
          resources:
          - deployments
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - apps
          apiVersions:
          - '*'
          resources:
          - statefulsets
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - leaderworkerset.x-k8s.io
          apiVersions:
          - '*'
          resources:
          - leaderworkersets
          operations:
          - CREATE
          - UPDATE
        objectSelector: {}
      matchConditions:
      - name: if-0
        expression: request.userInfo.username != 'system:serviceaccount:gangline-system:gangline'
      reinvocationPolicy: IfNeeded
      mutations:
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''RayCluster'' || request.kind.kind ==
            ''RayJob'' || request.kind.kind == ''PyTorchJob'' || request.kind.kind
            == ''TFJob'' || request.kind.kind == ''XGBoostJob'' || request.kind.kind
            == ''JAXJob'' || request.kind.kind == ''PaddleJob'' || request.kind.kind
            == ''JobSet'' || request.kind.kind == ''TrainJob'' || request.kind.kind
            == ''MPIJob'' || request.kind.kind == ''AppWrapper'' || request.kind.kind
            == ''AppWrapper'' || request.kind.kind == ''AppWrapper'' || request.kind.kind
            == ''PodGang'' || request.kind.kind == ''JobArray'' || request.kind.kind
            == ''RayService'' || request.kind.kind == ''RayCronJob'' || request.kind.kind
            == ''CronJob'') && optional.of(dyn(object)).hasValue() && oldObject ==
            null && !(object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && (request.userInfo.username == ''system:kube-controller-manager''
            || ''system:masters'' in request.userInfo.groups || (request.userInfo.username.startsWith(''system:serviceaccount:'')
            && !request.userInfo.username.startsWith(''system:serviceaccount:'' +
            request.namespace + '':'')))) && !(optional.of(dyn(object)).?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && authorizer.group('''').resource(''users'').check(''impersonate'').allowed())
            ? ((optional.of(dyn(object)).?metadata.hasValue() ? [] : [JSONPatch{op:
            ''add'', path: ''/metadata'', value: {}}]) + (optional.of(dyn(object)).?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/metadata/annotations'', value:
            {}}]) + [JSONPatch{op: ''add'', path: ''/metadata/annotations/gangline.dev~1user'',
            value: request.userInfo.username}]) : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''RayCluster'' || request.kind.kind ==
            ''RayJob'' || request.kind.kind == ''PyTorchJob'' || request.kind.kind
            == ''TFJob'' || request.kind.kind == ''XGBoostJob'' || request.kind.kind
            == ''JAXJob'' || request.kind.kind == ''PaddleJob'' || request.kind.kind
            == ''JobSet'' || request.kind.kind == ''TrainJob'' || request.kind.kind
            == ''MPIJob'' || request.kind.kind == ''AppWrapper'' || request.kind.kind
            == ''AppWrapper'' || request.kind.kind == ''AppWrapper'' || request.kind.kind
            == ''PodGang'' || request.kind.kind == ''JobArray'' || request.kind.kind
            == ''RayService'' || request.kind.kind == ''RayCronJob'' || request.kind.kind
            == ''CronJob'') && optional.of(dyn(object)).hasValue() && oldObject !=
            null && optional.of(dyn(oldObject)).?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && !optional.of(dyn(object)).?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?metadata.hasValue() ? [] : [JSONPatch{op:
            ''add'', path: ''/metadata'', value: {}}]) + (optional.of(dyn(object)).?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/metadata/annotations'', value:
            {}}]) + [JSONPatch{op: ''add'', path: ''/metadata/annotations/gangline.dev~1user'',
            value: optional.of(dyn(oldObject)).?metadata.?annotations[?''gangline.dev/user''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''CronJob'') && optional.of(dyn(object)).?spec.?jobTemplate.hasValue()
            && oldObject == null && !(object.metadata.?ownerReferences.orValue([]).exists(owner,
            owner.?controller.orValue(false) && true) && (request.userInfo.username
            == ''system:kube-controller-manager'' || ''system:masters'' in request.userInfo.groups
            || (request.userInfo.username.startsWith(''system:serviceaccount:'') &&
            !request.userInfo.username.startsWith(''system:serviceaccount:'' + request.namespace
            + '':'')))) && !(optional.of(dyn(object)).?spec.?jobTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && authorizer.group('''').resource(''users'').check(''impersonate'').allowed())
            ? ((optional.of(dyn(object)).?spec.?jobTemplate.?metadata.hasValue() ?
            [] : [JSONPatch{op: ''add'', path: ''/spec/jobTemplate/metadata'', value:
            {}}]) + (optional.of(dyn(object)).?spec.?jobTemplate.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/jobTemplate/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/jobTemplate/metadata/annotations/gangline.dev~1user'',
            value: request.userInfo.username}]) : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''CronJob'') && optional.of(dyn(object)).?spec.?jobTemplate.hasValue()
            && oldObject != null && optional.of(dyn(oldObject)).?spec.?jobTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && !optional.of(dyn(object)).?spec.?jobTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?jobTemplate.?metadata.hasValue() ?
            [] : [JSONPatch{op: ''add'', path: ''/spec/jobTemplate/metadata'', value:
            {}}]) + (optional.of(dyn(object)).?spec.?jobTemplate.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/jobTemplate/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/jobTemplate/metadata/annotations/gangline.dev~1user'',
            value: optional.of(dyn(oldObject)).?spec.?jobTemplate.?metadata.?annotations[?''gangline.dev/user''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''CronJob'') && optional.of(dyn(object)).?spec.?jobTemplate.?spec.?template.hasValue()
            && oldObject == null && !(object.metadata.?ownerReferences.orValue([]).exists(owner,
            owner.?controller.orValue(false) && true) && (request.userInfo.username
            == ''system:kube-controller-manager'' || ''system:masters'' in request.userInfo.groups
            || (request.userInfo.username.startsWith(''system:serviceaccount:'') &&
            !request.userInfo.username.startsWith(''system:serviceaccount:'' + request.namespace
            + '':'')))) && !(optional.of(dyn(object)).?spec.?jobTemplate.?spec.?template.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && authorizer.group('''').resource(''users'').check(''impersonate'').allowed())
            ? ((optional.of(dyn(object)).?spec.?jobTemplate.?spec.?template.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/jobTemplate/spec/template/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?jobTemplate.?spec.?template.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/jobTemplate/spec/template/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/jobTemplate/spec/template/metadata/annotations/gangline.dev~1user'',
            value: request.userInfo.username}]) : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''CronJob'') && optional.of(dyn(object)).?spec.?jobTemplate.?spec.?template.hasValue()
            && oldObject != null && optional.of(dyn(oldObject)).?spec.?jobTemplate.?spec.?template.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && !optional.of(dyn(object)).?spec.?jobTemplate.?spec.?template.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?jobTemplate.?spec.?template.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/jobTemplate/spec/template/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?jobTemplate.?spec.?template.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/jobTemplate/spec/template/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/jobTemplate/spec/template/metadata/annotations/gangline.dev~1user'',
            value: optional.of(dyn(oldObject)).?spec.?jobTemplate.?spec.?template.?metadata.?annotations[?''gangline.dev/user''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''Job'' || request.kind.kind == ''Deployment''
            || request.kind.kind == ''StatefulSet'' || request.kind.kind == ''LeaderWorkerSet'')
            && optional.of(dyn(object)).hasValue() && oldObject == null && !(object.metadata.?ownerReferences.orValue([]).exists(owner,
            owner.?controller.orValue(false) && true) && (request.userInfo.username
            == ''system:kube-controller-manager'' || ''system:masters'' in request.userInfo.groups
            || (request.userInfo.username.startsWith(''system:serviceaccount:'') &&
            !request.userInfo.username.startsWith(''system:serviceaccount:'' + request.namespace
            + '':'')))) && !(optional.of(dyn(object)).?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && authorizer.group('''').resource(''users'').check(''impersonate'').allowed())
            && optional.of(dyn(object)).?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?metadata.hasValue() ? [] : [JSONPatch{op:
            ''add'', path: ''/metadata'', value: {}}]) + (optional.of(dyn(object)).?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/metadata/annotations'', value:
            {}}]) + [JSONPatch{op: ''add'', path: ''/metadata/annotations/gangline.dev~1user'',
            value: request.userInfo.username}]) : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''Job'' || request.kind.kind == ''Deployment''
            || request.kind.kind == ''StatefulSet'' || request.kind.kind == ''LeaderWorkerSet'')
            && optional.of(dyn(object)).hasValue() && oldObject != null && optional.of(dyn(oldObject)).?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && !optional.of(dyn(object)).?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?metadata.hasValue() ? [] : [JSONPatch{op:
            ''add'', path: ''/metadata'', value: {}}]) + (optional.of(dyn(object)).?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/metadata/annotations'', value:
            {}}]) + [JSONPatch{op: ''add'', path: ''/metadata/annotations/gangline.dev~1user'',
            value: optional.of(dyn(oldObject)).?metadata.?annotations[?''gangline.dev/user''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''Job'' || request.kind.kind == ''Deployment''
            || request.kind.kind == ''StatefulSet'') && optional.of(dyn(object)).?spec.?template.hasValue()
            && oldObject == null && !(object.metadata.?ownerReferences.orValue([]).exists(owner,
            owner.?controller.orValue(false) && true) && (request.userInfo.username
            == ''system:kube-controller-manager'' || ''system:masters'' in request.userInfo.groups
            || (request.userInfo.username.startsWith(''system:serviceaccount:'') &&
            !request.userInfo.username.startsWith(''system:serviceaccount:'' + request.namespace
            + '':'')))) && !(optional.of(dyn(object)).?spec.?template.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && authorizer.group('''').resource(''users'').check(''impersonate'').allowed())
            && optional.of(dyn(object)).?spec.?template.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?template.?metadata.hasValue() ? []
            : [JSONPatch{op: ''add'', path: ''/spec/template/metadata'', value: {}}])
            + (optional.of(dyn(object)).?spec.?template.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/template/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/template/metadata/annotations/gangline.dev~1user'',
            value: request.userInfo.username}]) : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''Job'' || request.kind.kind == ''Deployment''
            || request.kind.kind == ''StatefulSet'') && optional.of(dyn(object)).?spec.?template.hasValue()
            && oldObject != null && optional.of(dyn(oldObject)).?spec.?template.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && !optional.of(dyn(object)).?spec.?template.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?template.?metadata.hasValue() ? []
            : [JSONPatch{op: ''add'', path: ''/spec/template/metadata'', value: {}}])
            + (optional.of(dyn(object)).?spec.?template.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/template/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/template/metadata/annotations/gangline.dev~1user'',
            value: optional.of(dyn(oldObject)).?spec.?template.?metadata.?annotations[?''gangline.dev/user''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''LeaderWorkerSet'') && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.hasValue()
            && oldObject == null && !(object.metadata.?ownerReferences.orValue([]).exists(owner,
            owner.?controller.orValue(false) && true) && (request.userInfo.username
            == ''system:kube-controller-manager'' || ''system:masters'' in request.userInfo.groups
            || (request.userInfo.username.startsWith(''system:serviceaccount:'') &&
            !request.userInfo.username.startsWith(''system:serviceaccount:'' + request.namespace
            + '':'')))) && !(optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && authorizer.group('''').resource(''users'').check(''impersonate'').allowed())
            && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/annotations/gangline.dev~1user'',
            value: request.userInfo.username}]) : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''LeaderWorkerSet'') && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.hasValue()
            && oldObject != null && optional.of(dyn(oldObject)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && !optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/annotations/gangline.dev~1user'',
            value: optional.of(dyn(oldObject)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?''gangline.dev/user''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''LeaderWorkerSet'') && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.hasValue()
            && oldObject == null && !(object.metadata.?ownerReferences.orValue([]).exists(owner,
            owner.?controller.orValue(false) && true) && (request.userInfo.username
            == ''system:kube-controller-manager'' || ''system:masters'' in request.userInfo.groups
            || (request.userInfo.username.startsWith(''system:serviceaccount:'') &&
            !request.userInfo.username.startsWith(''system:serviceaccount:'' + request.namespace
            + '':'')))) && !(optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && authorizer.group('''').resource(''users'').check(''impersonate'').allowed())
            && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/annotations/gangline.dev~1user'',
            value: request.userInfo.username}]) : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''LeaderWorkerSet'') && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.hasValue()
            && oldObject != null && optional.of(dyn(oldObject)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && !optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/annotations/gangline.dev~1user'',
            value: optional.of(dyn(oldObject)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?''gangline.dev/user''].value()}])
            : []'
- when:
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-say-who-asks
      labels:
        app.kubernetes.io/name: gangline
    kind: MutatingAdmissionPolicyBinding
    spec:
      policyName: gangline-say-who-asks
- when:
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-queue-what-is-labelled
      labels:
        app.kubernetes.io/name: gangline
    kind: MutatingAdmissionPolicy
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
        - apiGroups:
          - ''
          apiVersions:
          - '*'
          resources:
          - pods
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - batch
          apiVersions:
          - '*'
          resources:
          - jobs
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - apps
          apiVersions:
          - '*'
          resources:
          - deployments
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - apps
          apiVersions:
          - '*'
          resources:
          - statefulsets
          operations:
          - CREATE
          - UPDATE
        - apiGroups:
          - leaderworkerset.x-k8s.io
          apiVersions:
          - '*'
          resources:
          - leaderworkersets
          operations:
          - CREATE
          - UPDATE
        objectSelector:
          matchExpressions:
          - key: kueue.x-k8s.io/queue-name
            operator: Exists
      matchConditions:
      - name: if-0
        expression: request.userInfo.username != 'system:serviceaccount:gangline-system:gangline'
      - name: if-1
        expression: '!((optional.of(dyn(object)).?metadata.?labels[?''gangline.dev/job-uid''].hasValue()
          && optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in [''gangline.dev/placement'', ''kueue.x-k8s.io/admission'']))
          || (optional.of(dyn(object)).?spec.?template.?metadata.?labels[?''gangline.dev/job-uid''].hasValue()
          && optional.of(dyn(object)).?spec.?template.?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in [''gangline.dev/placement'', ''kueue.x-k8s.io/admission'']))
          || (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?labels[?''gangline.dev/job-uid''].hasValue()
          && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in [''gangline.dev/placement'', ''kueue.x-k8s.io/admission'']))
          || (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?labels[?''gangline.dev/job-uid''].hasValue()
          && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in [''gangline.dev/placement'', ''kueue.x-k8s.io/admission''])))'
      reinvocationPolicy: IfNeeded
      mutations:
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''Pod'' || request.kind.kind == ''Job''
            || request.kind.kind == ''Deployment'' || request.kind.kind == ''StatefulSet''
            || request.kind.kind == ''LeaderWorkerSet'') && optional.of(dyn(object)).hasValue()
            && oldObject == null && !(object.metadata.?ownerReferences.orValue([]).exists(owner,
            owner.?controller.orValue(false) && true) && (request.userInfo.username
            == ''system:kube-controller-manager'' || ''system:masters'' in request.userInfo.groups
            || (request.userInfo.username.startsWith(''system:serviceaccount:'') &&
            !request.userInfo.username.startsWith(''system:serviceaccount:'' + request.namespace
            + '':'')))) && !(optional.of(dyn(object)).?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && authorizer.group('''').resource(''users'').check(''impersonate'').allowed())
            ? ((optional.of(dyn(object)).?metadata.hasValue() ? [] : [JSONPatch{op:
            ''add'', path: ''/metadata'', value: {}}]) + (optional.of(dyn(object)).?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/metadata/annotations'', value:
            {}}]) + [JSONPatch{op: ''add'', path: ''/metadata/annotations/gangline.dev~1user'',
            value: request.userInfo.username}]) : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''Pod'' || request.kind.kind == ''Job''
            || request.kind.kind == ''Deployment'' || request.kind.kind == ''StatefulSet''
            || request.kind.kind == ''LeaderWorkerSet'') && optional.of(dyn(object)).hasValue()
            && oldObject != null && optional.of(dyn(oldObject)).?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && !optional.of(dyn(object)).?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?metadata.hasValue() ? [] : [JSONPatch{op:
            ''add'', path: ''/metadata'', value: {}}]) + (optional.of(dyn(object)).?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/metadata/annotations'', value:
            {}}]) + [JSONPatch{op: ''add'', path: ''/metadata/annotations/gangline.dev~1user'',
            value: optional.of(dyn(oldObject)).?metadata.?annotations[?''gangline.dev/user''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''Job'' || request.kind.kind == ''Deployment''
            || request.kind.kind == ''StatefulSet'') && optional.of(dyn(object)).?spec.?template.hasValue()
            && oldObject == null && !(object.metadata.?ownerReferences.orValue([]).exists(owner,
            owner.?controller.orValue(false) && true) && (request.userInfo.username
            == ''system:kube-controller-manager'' || ''system:masters'' in request.userInfo.groups
            || (request.userInfo.username.startsWith(''system:serviceaccount:'') &&
            !request.userInfo.username.startsWith(''system:serviceaccount:'' + request.namespace
            + '':'')))) && !(optional.of(dyn(object)).?spec.?template.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && authorizer.group('''').resource(''users'').check(''impersonate'').allowed())
            ? ((optional.of(dyn(object)).?spec.?template.?metadata.hasValue() ? []
            : [JSONPatch{op: ''add'', path: ''/spec/template/metadata'', value: {}}])
            + (optional.of(dyn(object)).?spec.?template.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/template/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/template/metadata/annotations/gangline.dev~1user'',
            value: request.userInfo.username}]) : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''Job'' || request.kind.kind == ''Deployment''
            || request.kind.kind == ''StatefulSet'') && optional.of(dyn(object)).?spec.?template.hasValue()
            && oldObject != null && optional.of(dyn(oldObject)).?spec.?template.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && !optional.of(dyn(object)).?spec.?template.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?template.?metadata.hasValue() ? []
            : [JSONPatch{op: ''add'', path: ''/spec/template/metadata'', value: {}}])
            + (optional.of(dyn(object)).?spec.?template.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/template/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/template/metadata/annotations/gangline.dev~1user'',
            value: optional.of(dyn(oldObject)).?spec.?template.?metadata.?annotations[?''gangline.dev/user''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''LeaderWorkerSet'') && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.hasValue()
            && oldObject == null && !(object.metadata.?ownerReferences.orValue([]).exists(owner,
            owner.?controller.orValue(false) && true) && (request.userInfo.username
            == ''system:kube-controller-manager'' || ''system:masters'' in request.userInfo.groups
            || (request.userInfo.username.startsWith(''system:serviceaccount:'') &&
            !request.userInfo.username.startsWith(''system:serviceaccount:'' + request.namespace
            + '':'')))) && !(optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && authorizer.group('''').resource(''users'').check(''impersonate'').allowed())
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/annotations/gangline.dev~1user'',
            value: request.userInfo.username}]) : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''LeaderWorkerSet'') && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.hasValue()
            && oldObject != null && optional.of(dyn(oldObject)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && !optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/annotations/gangline.dev~1user'',
            value: optional.of(dyn(oldObject)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?''gangline.dev/user''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''LeaderWorkerSet'') && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.hasValue()
            && oldObject == null && !(object.metadata.?ownerReferences.orValue([]).exists(owner,
            owner.?controller.orValue(false) && true) && (request.userInfo.username
            == ''system:kube-controller-manager'' || ''system:masters'' in request.userInfo.groups
            || (request.userInfo.username.startsWith(''system:serviceaccount:'') &&
            !request.userInfo.username.startsWith(''system:serviceaccount:'' + request.namespace
            + '':'')))) && !(optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && authorizer.group('''').resource(''users'').check(''impersonate'').allowed())
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/annotations/gangline.dev~1user'',
            value: request.userInfo.username}]) : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''LeaderWorkerSet'') && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.hasValue()
            && oldObject != null && optional.of(dyn(oldObject)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && !optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/annotations/gangline.dev~1user'',
            value: optional.of(dyn(oldObject)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?''gangline.dev/user''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''Pod'' && oldObject == null && !optional.of(dyn(object)).?spec.?nodeName.hasValue()
            && !optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
            gate.name in [''gangline.dev/placement'', ''kueue.x-k8s.io/admission''])
            ? (has(object.spec.schedulingGates) ? [JSONPatch{op: ''add'', path: ''/spec/schedulingGates/-'',
            value: {''name'': ''gangline.dev/placement''}}] : [JSONPatch{op: ''add'',
            path: ''/spec/schedulingGates'', value: [{''name'': ''gangline.dev/placement''}]}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''Job'' && oldObject == null && object.spec.?managedBy.orValue(''kubernetes.io/job-controller'')
            == ''kubernetes.io/job-controller'' && !optional.of(dyn(object)).?spec.?template.?spec.?nodeName.hasValue()
            ? ([JSONPatch{op: ''add'', path: ''/spec/suspend'', value: true}] + (optional.of(dyn(object)).?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/metadata'', value: {}}]) + (optional.of(dyn(object)).?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/metadata/labels'', value: {}}])
            + [JSONPatch{op: ''add'', path: ''/metadata/labels/kueue.x-k8s.io~1queue-name'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/queue-name''].orValue(''default'')}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''Deployment'' && optional.of(dyn(object)).?spec.?template.hasValue()
            && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && !optional.of(dyn(object)).?spec.?template.?spec.?nodeName.hasValue()
            ? ((optional.of(dyn(object)).?spec.?template.?metadata.hasValue() ? []
            : [JSONPatch{op: ''add'', path: ''/spec/template/metadata'', value: {}}])
            + (optional.of(dyn(object)).?spec.?template.?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/template/metadata/labels'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/template/metadata/labels/kueue.x-k8s.io~1queue-name'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/queue-name''].or(optional.of(dyn(object)).?spec.?template.?metadata.?labels[?''kueue.x-k8s.io/queue-name'']).orValue(''default'')}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''Deployment'' && optional.of(dyn(object)).?spec.?template.hasValue()
            && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && !optional.of(dyn(object)).?spec.?template.?spec.?nodeName.hasValue()
            && object.?metadata.?labels[?''kueue.x-k8s.io/priority-class''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?template.?metadata.hasValue() ? []
            : [JSONPatch{op: ''add'', path: ''/spec/template/metadata'', value: {}}])
            + (optional.of(dyn(object)).?spec.?template.?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/template/metadata/labels'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/template/metadata/labels/kueue.x-k8s.io~1priority-class'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/priority-class''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''StatefulSet'' && optional.of(dyn(object)).?spec.?template.hasValue()
            && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && !optional.of(dyn(object)).?spec.?template.?spec.?nodeName.hasValue()
            ? ((optional.of(dyn(object)).?spec.?template.?metadata.hasValue() ? []
            : [JSONPatch{op: ''add'', path: ''/spec/template/metadata'', value: {}}])
            + (optional.of(dyn(object)).?spec.?template.?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/template/metadata/labels'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/template/metadata/labels/kueue.x-k8s.io~1queue-name'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/queue-name''].or(optional.of(dyn(object)).?spec.?template.?metadata.?labels[?''kueue.x-k8s.io/queue-name'']).orValue(''default'')}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''StatefulSet'' && optional.of(dyn(object)).?spec.?template.hasValue()
            && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && !optional.of(dyn(object)).?spec.?template.?spec.?nodeName.hasValue()
            && object.?metadata.?labels[?''kueue.x-k8s.io/priority-class''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?template.?metadata.hasValue() ? []
            : [JSONPatch{op: ''add'', path: ''/spec/template/metadata'', value: {}}])
            + (optional.of(dyn(object)).?spec.?template.?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/template/metadata/labels'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/template/metadata/labels/kueue.x-k8s.io~1priority-class'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/priority-class''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''LeaderWorkerSet'' && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.hasValue()
            && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && !optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?spec.?nodeName.hasValue()
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/labels'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/labels/kueue.x-k8s.io~1queue-name'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/queue-name''].or(optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?labels[?''kueue.x-k8s.io/queue-name'']).orValue(''default'')}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''LeaderWorkerSet'' && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.hasValue()
            && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && !optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?spec.?nodeName.hasValue()
            && object.?metadata.?labels[?''kueue.x-k8s.io/priority-class''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/labels'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/labels/kueue.x-k8s.io~1priority-class'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/priority-class''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''LeaderWorkerSet'' && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.hasValue()
            && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && !optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?spec.?nodeName.hasValue()
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/labels'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/labels/kueue.x-k8s.io~1queue-name'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/queue-name''].or(optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?labels[?''kueue.x-k8s.io/queue-name'']).orValue(''default'')}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''LeaderWorkerSet'' && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.hasValue()
            && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && !optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?spec.?nodeName.hasValue()
            && object.?metadata.?labels[?''kueue.x-k8s.io/priority-class''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/labels'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/labels/kueue.x-k8s.io~1priority-class'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/priority-class''].value()}])
            : []'
- when:
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-queue-what-is-labelled
      labels:
        app.kubernetes.io/name: gangline
    kind: MutatingAdmissionPolicyBinding
    spec:
      policyName: gangline-queue-what-is-labelled
- when:
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-queue-gpus-by-default
      labels:
        app.kubernetes.io/name: gangline
    kind: MutatingAdmissionPolicy
    spec:
      failurePolicy: Ignore
      paramKind:
        apiVersion: kueue.x-k8s.io/v1beta2
        kind: LocalQueue
      matchConstraints:
        resourceRules:
        - apiGroups:
          - ''
          apiVersions:
          - '*'
          resources:
          - pods
          operations:
          - CREATE
        - apiGroups:
          - batch
          apiVersions:
          - '*'
          resources:
          - jobs
          operations:
          - CREATE
        - apiGroups:
          - apps
          apiVersions:
          - '*'
          resources:
          - deployments
          operations:
          - CREATE
        - apiGroups:
          - apps
          apiVersions:
          - '*'
          resources:
          - statefulsets
          operations:
          - CREATE
        - apiGroups:
          - leaderworkerset.x-k8s.io
          apiVersions:
          - '*'
          resources:
          - leaderworkersets
          operations:
          - CREATE
        objectSelector:
          matchExpressions:
          - key: gangline.dev/job-uid
            operator: DoesNotExist
      matchConditions:
      - name: if-0
        expression: request.userInfo.username != 'system:serviceaccount:gangline-system:gangline'
      - name: if-1
        expression: '!(request.namespace in [''kube-system'', ''kube-public'', ''kube-node-lease'',
          ''kueue-system'', ''gangline-system''])'
      - name: if-2
        expression: ((request.kind.kind == 'Pod' && (((optional.of(dyn(object)).?spec.?containers.orValue([])
          + optional.of(dyn(object)).?spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(name, name.contains('/') && !name.contains('kubernetes.io/')
          && string(c.resources.limits[name]) != '0')) || size(optional.of(dyn(object)).?spec.?resourceClaims.orValue([]))
          > 0))) || (request.kind.kind == 'Job' && (((optional.of(dyn(object)).?spec.?template.?spec.?containers.orValue([])
          + optional.of(dyn(object)).?spec.?template.?spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(name, name.contains('/') && !name.contains('kubernetes.io/')
          && string(c.resources.limits[name]) != '0')) || size(optional.of(dyn(object)).?spec.?template.?spec.?resourceClaims.orValue([]))
          > 0))) || (request.kind.kind == 'Deployment' && (((optional.of(dyn(object)).?spec.?template.?spec.?containers.orValue([])
          + optional.of(dyn(object)).?spec.?template.?spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(name, name.contains('/') && !name.contains('kubernetes.io/')
          && string(c.resources.limits[name]) != '0')) || size(optional.of(dyn(object)).?spec.?template.?spec.?resourceClaims.orValue([]))
          > 0))) || (request.kind.kind == 'StatefulSet' && (((optional.of(dyn(object)).?spec.?template.?spec.?containers.orValue([])
          + optional.of(dyn(object)).?spec.?template.?spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(name, name.contains('/') && !name.contains('kubernetes.io/')
          && string(c.resources.limits[name]) != '0')) || size(optional.of(dyn(object)).?spec.?template.?spec.?resourceClaims.orValue([]))
          > 0))) || (request.kind.kind == 'LeaderWorkerSet' && (((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?spec.?containers.orValue([])
          + optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(name, name.contains('/') && !name.contains('kubernetes.io/')
          && string(c.resources.limits[name]) != '0')) || size(optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?spec.?resourceClaims.orValue([]))
          > 0) || ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?spec.?containers.orValue([])
          + optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?spec.?initContainers.orValue([])).exists(c,
          c.?resources.?limits.orValue({}).exists(name, name.contains('/') && !name.contains('kubernetes.io/')
          && string(c.resources.limits[name]) != '0')) || size(optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?spec.?resourceClaims.orValue([]))
          > 0))))
      - name: if-3
        expression: '!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
          && (owner.kind == ''DaemonSet'' || (!(request.kind.kind == ''Pod'') && owner.kind
          != ''CronJob'')))'
      - name: if-4
        expression: '!((optional.of(dyn(object)).?metadata.?labels[?''gangline.dev/job-uid''].hasValue()
          && optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in [''gangline.dev/placement'', ''kueue.x-k8s.io/admission'']))
          || (optional.of(dyn(object)).?spec.?template.?metadata.?labels[?''gangline.dev/job-uid''].hasValue()
          && optional.of(dyn(object)).?spec.?template.?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in [''gangline.dev/placement'', ''kueue.x-k8s.io/admission'']))
          || (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?labels[?''gangline.dev/job-uid''].hasValue()
          && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in [''gangline.dev/placement'', ''kueue.x-k8s.io/admission'']))
          || (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?labels[?''gangline.dev/job-uid''].hasValue()
          && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?spec.?schedulingGates.orValue([]).exists(gate,
          gate.name in [''gangline.dev/placement'', ''kueue.x-k8s.io/admission''])))'
      reinvocationPolicy: IfNeeded
      mutations:
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''Pod'' || request.kind.kind == ''Job''
            || request.kind.kind == ''Deployment'' || request.kind.kind == ''StatefulSet''
            || request.kind.kind == ''LeaderWorkerSet'') && optional.of(dyn(object)).hasValue()
            && oldObject == null && !(object.metadata.?ownerReferences.orValue([]).exists(owner,
            owner.?controller.orValue(false) && true) && (request.userInfo.username
            == ''system:kube-controller-manager'' || ''system:masters'' in request.userInfo.groups
            || (request.userInfo.username.startsWith(''system:serviceaccount:'') &&
            !request.userInfo.username.startsWith(''system:serviceaccount:'' + request.namespace
            + '':'')))) && !(optional.of(dyn(object)).?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && authorizer.group('''').resource(''users'').check(''impersonate'').allowed())
            ? ((optional.of(dyn(object)).?metadata.hasValue() ? [] : [JSONPatch{op:
            ''add'', path: ''/metadata'', value: {}}]) + (optional.of(dyn(object)).?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/metadata/annotations'', value:
            {}}]) + [JSONPatch{op: ''add'', path: ''/metadata/annotations/gangline.dev~1user'',
            value: request.userInfo.username}]) : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''Pod'' || request.kind.kind == ''Job''
            || request.kind.kind == ''Deployment'' || request.kind.kind == ''StatefulSet''
            || request.kind.kind == ''LeaderWorkerSet'') && optional.of(dyn(object)).hasValue()
            && oldObject != null && optional.of(dyn(oldObject)).?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && !optional.of(dyn(object)).?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?metadata.hasValue() ? [] : [JSONPatch{op:
            ''add'', path: ''/metadata'', value: {}}]) + (optional.of(dyn(object)).?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/metadata/annotations'', value:
            {}}]) + [JSONPatch{op: ''add'', path: ''/metadata/annotations/gangline.dev~1user'',
            value: optional.of(dyn(oldObject)).?metadata.?annotations[?''gangline.dev/user''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''Job'' || request.kind.kind == ''Deployment''
            || request.kind.kind == ''StatefulSet'') && optional.of(dyn(object)).?spec.?template.hasValue()
            && oldObject == null && !(object.metadata.?ownerReferences.orValue([]).exists(owner,
            owner.?controller.orValue(false) && true) && (request.userInfo.username
            == ''system:kube-controller-manager'' || ''system:masters'' in request.userInfo.groups
            || (request.userInfo.username.startsWith(''system:serviceaccount:'') &&
            !request.userInfo.username.startsWith(''system:serviceaccount:'' + request.namespace
            + '':'')))) && !(optional.of(dyn(object)).?spec.?template.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && authorizer.group('''').resource(''users'').check(''impersonate'').allowed())
            ? ((optional.of(dyn(object)).?spec.?template.?metadata.hasValue() ? []
            : [JSONPatch{op: ''add'', path: ''/spec/template/metadata'', value: {}}])
            + (optional.of(dyn(object)).?spec.?template.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/template/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/template/metadata/annotations/gangline.dev~1user'',
            value: request.userInfo.username}]) : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''Job'' || request.kind.kind == ''Deployment''
            || request.kind.kind == ''StatefulSet'') && optional.of(dyn(object)).?spec.?template.hasValue()
            && oldObject != null && optional.of(dyn(oldObject)).?spec.?template.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && !optional.of(dyn(object)).?spec.?template.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?template.?metadata.hasValue() ? []
            : [JSONPatch{op: ''add'', path: ''/spec/template/metadata'', value: {}}])
            + (optional.of(dyn(object)).?spec.?template.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/template/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/template/metadata/annotations/gangline.dev~1user'',
            value: optional.of(dyn(oldObject)).?spec.?template.?metadata.?annotations[?''gangline.dev/user''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''LeaderWorkerSet'') && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.hasValue()
            && oldObject == null && !(object.metadata.?ownerReferences.orValue([]).exists(owner,
            owner.?controller.orValue(false) && true) && (request.userInfo.username
            == ''system:kube-controller-manager'' || ''system:masters'' in request.userInfo.groups
            || (request.userInfo.username.startsWith(''system:serviceaccount:'') &&
            !request.userInfo.username.startsWith(''system:serviceaccount:'' + request.namespace
            + '':'')))) && !(optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && authorizer.group('''').resource(''users'').check(''impersonate'').allowed())
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/annotations/gangline.dev~1user'',
            value: request.userInfo.username}]) : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''LeaderWorkerSet'') && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.hasValue()
            && oldObject != null && optional.of(dyn(oldObject)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && !optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/annotations/gangline.dev~1user'',
            value: optional.of(dyn(oldObject)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?annotations[?''gangline.dev/user''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''LeaderWorkerSet'') && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.hasValue()
            && oldObject == null && !(object.metadata.?ownerReferences.orValue([]).exists(owner,
            owner.?controller.orValue(false) && true) && (request.userInfo.username
            == ''system:kube-controller-manager'' || ''system:masters'' in request.userInfo.groups
            || (request.userInfo.username.startsWith(''system:serviceaccount:'') &&
            !request.userInfo.username.startsWith(''system:serviceaccount:'' + request.namespace
            + '':'')))) && !(optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && authorizer.group('''').resource(''users'').check(''impersonate'').allowed())
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/annotations/gangline.dev~1user'',
            value: request.userInfo.username}]) : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: '(request.kind.kind == ''LeaderWorkerSet'') && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.hasValue()
            && oldObject != null && optional.of(dyn(oldObject)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            && !optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?''gangline.dev/user''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/annotations'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/annotations/gangline.dev~1user'',
            value: optional.of(dyn(oldObject)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?annotations[?''gangline.dev/user''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''Pod'' && oldObject == null && !optional.of(dyn(object)).?spec.?nodeName.hasValue()
            && !optional.of(dyn(object)).?spec.?schedulingGates.orValue([]).exists(gate,
            gate.name in [''gangline.dev/placement'', ''kueue.x-k8s.io/admission''])
            ? (has(object.spec.schedulingGates) ? [JSONPatch{op: ''add'', path: ''/spec/schedulingGates/-'',
            value: {''name'': ''gangline.dev/placement''}}] : [JSONPatch{op: ''add'',
            path: ''/spec/schedulingGates'', value: [{''name'': ''gangline.dev/placement''}]}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''Job'' && oldObject == null && object.spec.?managedBy.orValue(''kubernetes.io/job-controller'')
            == ''kubernetes.io/job-controller'' && !optional.of(dyn(object)).?spec.?template.?spec.?nodeName.hasValue()
            ? ([JSONPatch{op: ''add'', path: ''/spec/suspend'', value: true}] + (optional.of(dyn(object)).?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/metadata'', value: {}}]) + (optional.of(dyn(object)).?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/metadata/labels'', value: {}}])
            + [JSONPatch{op: ''add'', path: ''/metadata/labels/kueue.x-k8s.io~1queue-name'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/queue-name''].orValue(''default'')}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''Deployment'' && optional.of(dyn(object)).?spec.?template.hasValue()
            && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && !optional.of(dyn(object)).?spec.?template.?spec.?nodeName.hasValue()
            ? ((optional.of(dyn(object)).?spec.?template.?metadata.hasValue() ? []
            : [JSONPatch{op: ''add'', path: ''/spec/template/metadata'', value: {}}])
            + (optional.of(dyn(object)).?spec.?template.?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/template/metadata/labels'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/template/metadata/labels/kueue.x-k8s.io~1queue-name'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/queue-name''].or(optional.of(dyn(object)).?spec.?template.?metadata.?labels[?''kueue.x-k8s.io/queue-name'']).orValue(''default'')}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''Deployment'' && optional.of(dyn(object)).?spec.?template.hasValue()
            && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && !optional.of(dyn(object)).?spec.?template.?spec.?nodeName.hasValue()
            && object.?metadata.?labels[?''kueue.x-k8s.io/priority-class''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?template.?metadata.hasValue() ? []
            : [JSONPatch{op: ''add'', path: ''/spec/template/metadata'', value: {}}])
            + (optional.of(dyn(object)).?spec.?template.?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/template/metadata/labels'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/template/metadata/labels/kueue.x-k8s.io~1priority-class'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/priority-class''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''StatefulSet'' && optional.of(dyn(object)).?spec.?template.hasValue()
            && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && !optional.of(dyn(object)).?spec.?template.?spec.?nodeName.hasValue()
            ? ((optional.of(dyn(object)).?spec.?template.?metadata.hasValue() ? []
            : [JSONPatch{op: ''add'', path: ''/spec/template/metadata'', value: {}}])
            + (optional.of(dyn(object)).?spec.?template.?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/template/metadata/labels'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/template/metadata/labels/kueue.x-k8s.io~1queue-name'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/queue-name''].or(optional.of(dyn(object)).?spec.?template.?metadata.?labels[?''kueue.x-k8s.io/queue-name'']).orValue(''default'')}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''StatefulSet'' && optional.of(dyn(object)).?spec.?template.hasValue()
            && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && !optional.of(dyn(object)).?spec.?template.?spec.?nodeName.hasValue()
            && object.?metadata.?labels[?''kueue.x-k8s.io/priority-class''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?template.?metadata.hasValue() ? []
            : [JSONPatch{op: ''add'', path: ''/spec/template/metadata'', value: {}}])
            + (optional.of(dyn(object)).?spec.?template.?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/template/metadata/labels'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/template/metadata/labels/kueue.x-k8s.io~1priority-class'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/priority-class''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''LeaderWorkerSet'' && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.hasValue()
            && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && !optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?spec.?nodeName.hasValue()
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/labels'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/labels/kueue.x-k8s.io~1queue-name'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/queue-name''].or(optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?labels[?''kueue.x-k8s.io/queue-name'']).orValue(''default'')}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''LeaderWorkerSet'' && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.hasValue()
            && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && !optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?spec.?nodeName.hasValue()
            && object.?metadata.?labels[?''kueue.x-k8s.io/priority-class''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?leaderTemplate.?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/labels'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/leaderTemplate/metadata/labels/kueue.x-k8s.io~1priority-class'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/priority-class''].value()}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''LeaderWorkerSet'' && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.hasValue()
            && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && !optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?spec.?nodeName.hasValue()
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/labels'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/labels/kueue.x-k8s.io~1queue-name'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/queue-name''].or(optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?labels[?''kueue.x-k8s.io/queue-name'']).orValue(''default'')}])
            : []'
      - patchType: JSONPatch
        jsonPatch:
          expression: 'request.kind.kind == ''LeaderWorkerSet'' && optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.hasValue()
            && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
            && true) && !optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?spec.?nodeName.hasValue()
            && object.?metadata.?labels[?''kueue.x-k8s.io/priority-class''].hasValue()
            ? ((optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata'',
            value: {}}]) + (optional.of(dyn(object)).?spec.?leaderWorkerTemplate.?workerTemplate.?metadata.?labels.hasValue()
            ? [] : [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/labels'',
            value: {}}]) + [JSONPatch{op: ''add'', path: ''/spec/leaderWorkerTemplate/workerTemplate/metadata/labels/kueue.x-k8s.io~1priority-class'',
            value: object.?metadata.?labels[?''kueue.x-k8s.io/priority-class''].value()}])
            : []'
- when:
  - mutating=true,deny=false
  - mutating=true,deny=true
  object:
    apiVersion: admissionregistration.k8s.io/v1
    metadata:
      name: gangline-queue-gpus-by-default
      labels:
        app.kubernetes.io/name: gangline
    kind: MutatingAdmissionPolicyBinding
    spec:
      policyName: gangline-queue-gpus-by-default
      paramRef:
        name: default
        parameterNotFoundAction: Allow
