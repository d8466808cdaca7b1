groups:
  - name: gangline
    rules:
      - alert: GanglineHasNoLeader
        expr: absent(gangline_leader == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No Gangline controller is at work, so no job starts.
          description: Running jobs go on, and lost pods are not replaced. `gangline doctor` says why.
      - alert: GanglineJobWaitsTooLong
        expr: max by (queue) (gangline_oldest_wait_seconds) > 43200
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job has waited {{ $value | humanizeDuration }}{{ with $labels.queue }} in queue {{ . }}{{ end }}.
          description: "`gangline queue --state waiting` lists it, and `gangline why` gives the cause."
      - alert: GanglineWatchIsStale
        expr: max by (resource) (gangline_watch_age_seconds) > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The controller has not heard of {{ $labels.resource }} for {{ $value | humanizeDuration }}.
          description: It decides on old facts. Its log says why it cannot watch, and `gangline doctor` checks its rights.
      - alert: GanglineRequestsFail
        expr: |
          sum(rate(gangline_api_requests_total{code=~"0|401|429|5.."}[5m]))
            / sum(rate(gangline_api_requests_total[5m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The API server fails or throttles {{ $value | humanizePercentage }} of the controller's requests.
          description: Jobs start late. Look at the API server's health, and at its priority levels.
      - alert: GanglineFailsOnAJob
        expr: |
          sum(increase(gangline_job_errors_total[30m])) > 0
            or sum(gangline_waiting_jobs{reason="InternalError"}) > 0
        labels: {severity: warning}
        annotations:
          summary: A fault in Gangline has refused a job.
          description: Other jobs go on. The controller's log has the traceback.
      - alert: GanglineGpusAreUncounted
        expr: sum(gangline_gpus{state="uncounted"}) > 0 and count(gangline_quota_nominal) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} GPUs are in use and count against no queue."
          description: "`gangline doctor` names their namespaces and owners."
      - alert: GanglineNodeIsQuarantined
        expr: max by (node) (gangline_node_quarantined) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Jobs keep failing on node {{ $labels.node }}, which gets no more.
          description: "`gangline nodes` gives the evidence."
