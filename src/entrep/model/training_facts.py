"""What a model was trained on, and how that went. It holds counts only: no ID, file name or path."""

from pydantic import Field

from entrep.core.settings import StrictModel

# In a manifest's validation, the start of a key whose figures are of a device that was left out.
HELD_OUT_DEVICE = "device: "


class Origin(StrictModel):
    """Pretrained weights. `revision` is their commit on the hub, if they came from there.

    `int8_cosine` is the int8 graph's mean cosine with them on the calibration inputs, and None for a
    user's ONNX file, which entrep does not quantise.
    """

    name: str
    revision: str | None = None
    licence: str | None
    int8_cosine: float | None


class FrameCount(StrictModel):
    """`groups` is None in a federation, whose sites do not send it."""

    frames: int
    groups: int | None = None


class CurvePoint(StrictModel):
    """Held-out accuracy after training on so many groups and frames, which are means over the folds."""

    groups: float
    frames: float
    accuracy: float


class LossCurve(StrictModel):
    """One run's loss after each epoch: on held-out groups with early stopping, else on its own frames."""

    run: str
    held_out: bool
    losses: tuple[float, ...]
    kept_epoch: int


class MemberLosses(StrictModel):
    encoder: str
    runs: tuple[LossCurve, ...]


class TrainingFacts(StrictModel):
    """`classes` and `learning_curves` are by head. `ungrouped` counts frames whose record names no group."""

    groups: int | None = None
    ungrouped: int = 0
    described: int | None = None
    classes: dict[str, dict[str, FrameCount]] = Field(default_factory=dict)
    devices: dict[str, FrameCount] = Field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    learning_curves: dict[str, tuple[CurvePoint, ...]] = Field(default_factory=dict)
    losses: tuple[MemberLosses, ...] = ()
    teacher_weights: tuple[Origin, ...] = ()
