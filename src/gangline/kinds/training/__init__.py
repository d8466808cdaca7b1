"""Kubeflow's training jobs. `kind` runs them all; a framework adds its roles, variables and success rule."""

from gangline.kinds.training.frameworks import Jax, Paddle, XGBoost
from gangline.kinds.training.kind import TrainingJob
from gangline.kinds.training.pytorch import PyTorch
from gangline.kinds.training.tensorflow import TensorFlow

TRAINING_JOBS = (
    TrainingJob(PyTorch),
    TrainingJob(TensorFlow),
    TrainingJob(XGBoost),
    TrainingJob(Jax),
    TrainingJob(Paddle),
)

__all__ = ["TRAINING_JOBS"]
