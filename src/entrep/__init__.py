"""Classify and search ENT endoscopy frames. For research and case review; it does not diagnose.

The names in `__all__` are the public ones. Each loads on first use, so importing entrep is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from entrep.core.errors import EntrepError as EntrepError
    from entrep.core.labels import LabelSet as LabelSet
    from entrep.data.dataset import Dataset as Dataset
    from entrep.data.read import read_dataset as read_dataset
    from entrep.evaluation.compare import compare as compare
    from entrep.evaluation.run import evaluate as evaluate
    from entrep.evaluation.run import submit as submit
    from entrep.evaluation.truth import score as score
    from entrep.inference import Model as Model
    from entrep.library.library import Library as Library
    from entrep.training.adapt import adapt as adapt
    from entrep.training.base_model import base_model as base_model
    from entrep.training.cross_validation import cross_validate as cross_validate
    from entrep.training.distill import distill as distill
    from entrep.training.train import train as train
    from entrep.training.zero_shot import zero_shot as zero_shot

_MODULES = {
    "Dataset": "data.dataset",
    "EntrepError": "core.errors",
    "LabelSet": "core.labels",
    "Library": "library.library",
    "Model": "inference",
    "adapt": "training.adapt",
    "base_model": "training.base_model",
    "compare": "evaluation.compare",
    "cross_validate": "training.cross_validation",
    "distill": "training.distill",
    "evaluate": "evaluation.run",
    "read_dataset": "data.read",
    "score": "evaluation.truth",
    "submit": "evaluation.run",
    "train": "training.train",
    "zero_shot": "training.zero_shot",
}
__all__ = [*_MODULES]


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("entrep")
    if name not in _MODULES:
        raise AttributeError(f"module 'entrep' has no attribute {name!r}")
    return getattr(import_module(f"entrep.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
