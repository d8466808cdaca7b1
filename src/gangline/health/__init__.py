"""Which nodes are bad, judged from what has befallen jobs on them. It does no I/O, and is told the time."""
