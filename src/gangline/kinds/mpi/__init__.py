"""MPIJob: a launcher that starts ranks in its workers over SSH. `ssh` also serves a TrainJob's MPI policy."""

from gangline.kinds.mpi.kind import MpiJob

__all__ = ["MpiJob"]
