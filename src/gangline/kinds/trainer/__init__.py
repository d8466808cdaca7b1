"""Kubeflow's TrainJob, which runs as a JobSet under its own grant.

`merge` makes that JobSet from a runtime and the job, `policies` adds what each framework needs, and `stock`
has the runtimes that are ready to install.
"""

from gangline.kinds.trainer.kind import TrainJob

__all__ = ["TrainJob"]
