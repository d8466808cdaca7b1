# What follows a metric's own help on its page.
gangline_leader: Only that process gives the other gauges.
gangline_gpus: >-
  Each is in one state: `used` by a queue, used and `uncounted`, `held` for a waiting job, `free`, or
  `unavailable` on a node that takes no jobs.
gangline_watch_age_seconds: A healthy watch is heard at least every 150 s.
gangline_resource_seconds_total: Past 2,000 series, the rest count as `other`.
gangline_node_failures_total: Past 2,000 series, the rest count as `other`.
