"""What outlives a job: a record of each, and sums of use. It does no I/O."""
