"""MPIJob: a launcher that starts ranks in its workers over SSH.

`layout` reads the spec and builds the children, `progress` judges them, and `sync` starts and stops them.
`ssh` also serves a TrainJob's MPI policy.
"""

from gangline.kinds.mpi.kind import MpiJob

__all__ = ["MpiJob"]
