# Every reason in the source, by the sections of its page. "=>" parts its meaning from what ends it.
It waits for room:
  WaitingForQuota: Its queue has too little free => Other jobs end
  ExceedsMaxQuota: It needs more than its queue could ever have => A smaller job, or more quota
  WaitingForNodes: No node has room for some pod => Other jobs end, or nodes are added
  TopologyPlacementFailed: The pods fit, but not within one rack or block, or not with one for each Job => The same
  NoMatchingFlavor: It asks for a resource without quota, or rules out every flavor => A change to the job or the queue
  WaitingInLine: An earlier job waits in a `StrictFIFO` queue => That job starts
  UserLimit: Its user holds, or has in line, all that the QueuePolicy allows => That user's other jobs end, or start
  Reserved: A Reservation keeps the nodes that it needs, or has evicted it => The reservation's end, or a limit that ends before its start
  WaitingForMinRunTime: It will preempt once its victims have had their `minRunTime` => The time that is given
  WaitingForPreemptedWorkloads: Its room is being cleared => The victims' pods go, and any ResourceQuota stops counting them
  UnsatisfiedAdmissionChecks: It has its quota, and waits for a check, new nodes or another cluster => The check's controller
  PodGroupPending: Volcano has not admitted its PodGroup => Volcano
  Unqueued: It is a pod with no gate, for which kube-scheduler has found no node => Room comes free
It is not in line:
  WaitingForPredecessors: It comes after other jobs => They end as it asks
  WaitingForPods WaitingForReplacementPods: Its pod group is not complete => Creating the rest
  NoReplicas: It is a StatefulSet with no replica that waits => Scaling it up
  ClusterNotFound ClusterNotReady: The RayCluster that its `clusterSelector` names is missing, or not ready => That cluster starts
  Suspended JobSuspended Deactivated: Its queue is stopped, it is suspended, or its Workload is inactive => Resuming it
  Requeuing: It has been resumed or corrected => Its old pods go
  Misconfigured: A queue, flavor or priority class is missing, or does not admit it => Correcting the job's label, or the queue
  PriorityClassNotAllowed: The queue does not allow its class => `gangline priority`, or another class for its pods
  TimeLimitTooLong: It asks for more than its queue's `maxRunTime`, or for a grace period of over half that => A shorter limit, or another queue
  InvalidSpec InvalidRayClusterSpec InvalidRayCronJobSpec ValidationFailed: A field is wrong. Pods that run are left as they are => Correcting the field
  ClaimNotFound ClaimNotBound: A PersistentVolumeClaim is missing, or has no volume => Correcting the name, or providing the volume
  DeviceClaimNotFound: A ResourceClaim or its template is missing => Creating it
  RecordTooLarge: What Gangline must store of it would pass 240 KiB => Fewer pods or labels
  NamespaceTerminating: Its namespace is being deleted => Nothing
  InternalError: Gangline has failed on this job, and its log has the traceback. Other jobs go on => A change to the job, or a fix in Gangline
It has room, and does not run:
  FailedCreate FailedDelete: The API server refused to create or delete a pod or another child => It is tried again, at most 30 s apart
  PodNotReady: A pod cannot pull its image or mount a volume, keeps crashing or is not bound => Removing the cause, or the ready timeout
  CrashLoop: A container crashes at every start => Correcting the program
  PodFailed PodRejected: A pod failed, or its node turned it away => A new pod follows after 1 s, doubling to 5 min
  NodeNotReady NodeLost: A pod is on a node that is not ready => The node comes back, or the pod is deleted
  PodStuck: An old pod does not go, and its name is needed => The remedy that the message gives
  LauncherFailed: An MPIJob's launcher has failed, perhaps for a dead node => Its verdict, within 60 s
  NeverCompletes: A wrapper has a tracked item that can never be done => Editing or cancelling it
  KeepsItsRoom: It has ended and still holds room, as a RayJob without `shutdownAfterJobFinishes` does => Cancelling it
It has lost its room:
  Preempted: Another job needed it => It queues again, at no cost to its retries
  PodsReadyTimeout NodesTimeout: The gang was not whole in time, or found no nodes in time after its checks => It queues again after 1 min, doubling to 1 h
  Unschedulable: kube-scheduler refused a pod for 30 s => It queues again, for other nodes
  PlaceLost QuotaExceeded: Its node or its queue no longer has the room that it was given => It queues again
  ClusterQueueStopped LocalQueueStopped: Its queue is being drained => Resuming the queue
  MaximumExecutionTimeExceeded IdleTimeout: It reached its time limit, or its idle GPUs were needed => `gangline resume`
  AdmissionCheck: A check has sent it back, or its copy in another cluster has lost its room => It queues again, at the time given
  AdmissionCheckRejected FailedToStart: A check has rejected it, or would change a key of its pods => Setting `spec.active` on its Workload
  Edited Resized Upgrading: Its `replicatedJobs`, its replicas, or a RayCluster's spec under `Recreate` were changed => It queues again
  HeadLost: A RayJob's head was evicted, deleted, rejected or lost with its node => It queues again, at no cost
  Disrupted PodLost: A pod was lost through no fault of the job's => It starts again, at no cost
  NextStage Reset Released: It gave its room back, for a JobSet's next stage, a wrapper's reset or another rule of its kind => It queues again
Why a job was preempted:
  InClusterQueue: For a job of its own queue
  InCohortReclamation: It had borrowed, and the lender took its quota back
  InCohortReclaimWhileBorrowing: For another borrower of a higher priority
  InCohortFairSharing: For a queue with a lower fair share
  JobFinished: It had ended, and only its leftover pods ran
How a job ended, or why it is tried again:
  Succeeded Failed Ended: By its own verdict
  DeadlineExceeded PreRunningDeadlineExceeded DispatchDeadlineExceeded: A deadline in its spec passed
  BackoffLimitExceeded ReachedMaxRestarts RequeuingLimitReached: It has used up its retries
  AppFailed SubmissionFailed: A RayJob's entrypoint or head failed, or it could not be submitted
  JobStatusCheckTimeoutExceeded: Ray's dashboard was silent for 5 min
  JobDeploymentStatusTransitionGracePeriodExceeded: A RayJob's submitter ended, and Ray's job did not
  AllJobsCompleted FailedJobs FailJobSetFailurePolicyAction: A JobSet's Jobs completed, or failed with no policy, or under a rule that ends it
  TrainingRuntimeNotSupported: A TrainJob's runtime needs what Gangline lacks
  PodsCompleted SomeItemsCompleted FoundSucceededPods HoldEnded: A wrapper's items are done, or its `hold-seconds` have passed
  CreateFailed MissingComponent FailedComponent: A wrapper's item cannot be made, was deleted, or has failed
  FoundFailedPods InsufficientPodsReady MinPodsNotRunning: A wrapper's pod has failed, or too few run
A service:
  UpgradeWaits: It serves, and its new cluster has no room => Room comes free, or `stop-first`
  Replaced: Its old cluster was stopped for its new one => That one serves, or the edit is undone
  HeadNotReady Asking NoAnswer Deploying Unhealthy NoApplications: Serve has not yet said that every application runs => It does
  DeployFailed ConfigRefused ReplicaTooLarge ServeNotInstalled WrongPort: Serve cannot run the config => Correcting the config, the image or the port
  InitializingTimeout: It did not serve within `ray.io/initializing-timeout` => Suspending and resuming it
Several clusters:
  RunsElsewhere: It runs on a worker => Its end
  ClusterUnreachable ClusterLost WaitingForOlderCopy: The cluster that it was sent to is silent => That cluster answers, or an administrator's timeout
  CannotBeSent: Its queue sends jobs away, and this one cannot go => A wrapper, or another queue
  ReadyToStart StartGateLapsed: It is a copy on a worker, for which room is kept, or was => Its manager
Events and notes:
  IgnoredKey UnsupportedFields: A key or a field has no effect
  NotPinned OtherScheduler: kube-scheduler, or the scheduler that the template names, chooses the node
  Idle: Its GPUs are idle, and it may be suspended
  Shrunk: It lost workers above its minimum
  Queued ExcessPodDeleted: A pod starts with its gang, or was one too many for its group
  Promoted: A service's new cluster now takes the requests
  RedisNotCleaned: A deleted RayCluster may have left keys in Redis
  Overlap OverlapEnded: A job may be running in two clusters, or no longer is
  FailedFirst NeverStarted: What happened to a pod on a node that the job now avoids
  Quarantined QuarantineEnded: A node gets no new pods, or gets them again
Why a queue or a check is not active:
  Stopped: It has a `stopPolicy`
  ClusterQueueDoesNotExist FlavorNotFound TopologyNotFound AdmissionCheckNotFound BadParametersRef: It names an object that is missing
  ClusterQueueIsInactive AdmissionCheckInactive: It names one that is not active
  CohortCycle SecondTree: Its cohorts form a ring, or it belongs to a second quota tree
  TooManyAdmissionChecks: It has more than 8
  MultipleMultiKueueAdmissionChecks MultiKueueAdmissionCheckAppliedPerFlavor MultiKueueWithProvisioningRequest: A queue that sends jobs away needs one such check, for all flavors, and may not also ask for nodes
  NoAutoscaler: The cluster serves no ProvisioningRequests
  BadConfig ClientConnectionFailed NoUsableClusters: A worker's kubeconfig or list is wrong, it does not answer, or none does
Conditions' reasons that are as upstream has them:
  Pending NoReservation WaitForStart WaitForRecovery Started: On a Workload
  HeadPodNotFound HeadPodRunningAndReady RayClusterPodsProvisioning AllPodRunningAndReadyFirstTime RayClusterSuspending RayClusterSuspended: On a RayCluster
  Initializing NonZeroServeEndpoints ZeroServeEndpoints BothActivePendingClustersExist NoPendingCluster DesiredClusterSpecChanged SuspendRequested SuspendInProgress SuspendComplete RayServiceResumed: On a RayService
  SuspendedJobs ResumeJobs InOrderStartupPolicyInProgress InOrderStartupPolicyCompleted JobsReady DefaultFailurePolicy: On a JobSet
  AwaitingHeadOfLine AppWrapperRunnable PodsRunning SufficientPodsReady: On an AppWrapper
