"""JobSet: batch Jobs that start, fail and restart together.

`layout` reads the spec, `jobs` makes the Jobs and their pod sets, `progress` judges and steers them, and
`status` tells of it.
"""

from gangline.kinds.jobset.kind import JobSet

__all__ = ["JobSet"]
