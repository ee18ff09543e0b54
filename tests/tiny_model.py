"""A model that loads in milliseconds, for tests that do not depend on its answers being right."""

from pathlib import Path

TINY_MODEL = Path(__file__).parent / "released" / "0.1.0" / "model"
