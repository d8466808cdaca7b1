# What each CRD is for, in the order of its page, and the fields that have no docstring.
QueuePolicy:
  about: >-
    Rules about [users](../cluster/sharing.md#be-fair-between-people) and [time](../cluster/sharing.md#limit-time)
    for the ClusterQueue of the same name. A field that is left out changes nothing.
  spec.fairBetweenUsers: Within a priority, the user who holds the fewest GPUs in this queue goes first, and then the fewest CPUs.
  spec.perUser.maxResources: >-
    What one user may hold. A job that would pass it waits, holds up nobody and preempts nobody. A running job may
    always replace its pods.
  spec.perUser.maxWaiting: >-
    How many of one user's jobs stand in line. The rest wait aside, and move up in order. One that could never fit
    takes no place.
  spec.allowedPriorityClasses: >-
    A job with any other WorkloadPriorityClass, or whose pods have any other PriorityClass, waits. Protected classes
    and the cluster's default are always allowed.
  spec.protectedPriorityClasses: These jobs are never preempted, and start only while the queue would not be borrowing.
  spec.defaultRunTime: The limit of a job that gives none, as `4h`. By default `maxRunTime`.
  spec.maxRunTime: A job that asks for more, or for a grace period of over half as much, waits.
  spec.minRunTime: A job is not preempted before it has run so long.
  spec.usageHalfLife: >-
    Fair shares count past use too, which halves in this time. Between users that is all of it, and between queues
    what each has borrowed. It comes from the stored Usages, so a restart forgets nothing.
  spec.idleTimeout: >-
    A job whose GPUs have all been idle so long gets an Event. Ten minutes later, or after the timeout again if that
    is shorter, it is suspended if another job needs its room. Protected jobs are left alone.
Reservation:
  about: "[Nodes that are set aside](../cluster/nodes.md#reserve-nodes), for maintenance or for some queues."
  spec.start: As `2027-03-01T08:00:00Z`.
  spec.duration: As `3d`.
  spec.nodeSelector: The nodes' labels. `{}` takes every node.
  spec.resources: Only so much is set aside, on the nodes where the least must be evicted.
  spec.clusterQueues: Who may use the room. With none, it is maintenance.
JobArray:
  about: "[A sweep](../jobs/researchers.md#run-a-sweep): one job for each index."
  spec.indexes: As `0-19`, `1,4,9` or `0-90:10`, up to 10,000 of them. It cannot be changed.
  status.failed: The indexes of the tasks that have failed, or were deleted before their end.
JobRecord:
  about: "[The history](../jobs/history.md) of one job that has ended. Only the controller writes it."
  spec.seconds: How long it held room, in all its attempts.
Usage:
  about: What one namespace held on one day. Only the controller writes it.
NodeHealth:
  about: The evidence against the node of the same name, and its [quarantine](../cluster/nodes.md#quarantine).
Forecast:
  about: >-
    The one called `waiting-jobs` has a namespace's estimated starts, so that no job is rewritten for its own. At most
    five are written a second. Any other is the question of a `submit --test-only`.
PodGang:
  about: The job that stands for a [pod group](../jobs/pods.md). It goes with the group's last pod.
  status.podSets[].succeeded: The UIDs of the pods that have succeeded, since those may be deleted.
Lookup:
  about: >-
    A tenant's question about a job in [another cluster](../cluster/clusters.md), and the answer. Its client deletes
    it, or else the controller does after two minutes.
