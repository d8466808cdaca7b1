"""JobSet: batch Jobs that start, fail and restart together.

`layout` reads the spec, `jobs` makes the Jobs and their pod sets, `progress` judges them, `sync` starts
and stops them, and `status` tells of it.
"""

from gangline.kinds.jobset.kind import JobSet

__all__ = ["JobSet"]
