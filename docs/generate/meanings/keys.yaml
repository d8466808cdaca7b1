# The keys of Kueue's that users write most. Each kind's own are on that kind's page.
kueue.x-k8s.io/queue-name: A label on a job, which names its LocalQueue.
kueue.x-k8s.io/priority-class: A label on a job, which names its WorkloadPriorityClass.
kueue.x-k8s.io/max-exec-time-seconds: A label on a job, which limits the time of all its attempts together.
kueue.x-k8s.io/podset-required-topology: An annotation on a pod template. The set stays within one value of this node label.
kueue.x-k8s.io/podset-preferred-topology: The same, if it can. With a Topology, the preference widens level by level.
kueue.x-k8s.io/podset-group-name: Pod sets that give one name share that value.
