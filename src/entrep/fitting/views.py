"""The views of each training frame that heads are fitted on, and the encoder that gives their features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from entrep.data.scan import ScannedDataset
from entrep.model.manifest import ImageEncoderInfo

# More frames than this need fewer augmented views, and their tokens would not fit in memory.
_MAX_CAMERA_VIEWS = 6000


class View(NamedTuple):
    """`camera` numbers the randomised cameras. Camera 0 is the real one."""

    camera: int = 0
    mirrored: bool = False

    def __str__(self) -> str:
        pictures = "mirror images" if self.mirrored else "frames"
        return f"{pictures} in random camera {self.camera}" if self.camera else pictures


AS_TAKEN = View()
# A library encodes these when it learns, so they are fewer than training's.
LESSON_VIEWS = View(0, True), View(1), View(2, True)


def training_views(frames: int, mirror: bool, camera_views: int) -> list[View]:
    """The frame as taken comes first. With `mirror`, every other view is mirrored."""
    cameras = range(1, 1 + min(camera_views, max(1, _MAX_CAMERA_VIEWS // frames)))
    return [AS_TAKEN, *[View(0, True)] * mirror, *(View(n, mirror and n % 2 == 0) for n in cameras)]


class FeatureSource(Protocol):
    """Frozen image encoders, as fitting sees them. `rows` are positions in the dataset."""

    @property
    def infos(self) -> list[ImageEncoderInfo]: ...
    def features(
        self, scanned: ScannedDataset, rows: Sequence[int] | None = None, view: View = AS_TAKEN
    ) -> np.ndarray: ...
    def tokens(self, scanned: ScannedDataset, view: View) -> np.ndarray | None: ...
    def patches(self, scanned: ScannedDataset, rows: Sequence[int]) -> np.ndarray: ...


@dataclass(frozen=True)
class ViewFeatures:
    """`values` is views × frames × features."""

    views: Sequence[View]
    values: np.ndarray
    infos: Sequence[ImageEncoderInfo]

    @classmethod
    def of(cls, source: FeatureSource, scanned: ScannedDataset, views: Sequence[View]) -> "ViewFeatures":
        return cls(views, np.array([source.features(scanned, None, view) for view in views]), source.infos)

    @property
    def emphasis(self) -> np.ndarray:
        """Each feature's weight. A narrow encoder would otherwise be drowned by a wide one."""
        widths = np.array([info.width for info in self.infos])
        return np.repeat((widths.max() / widths) ** 0.25, widths)

    def without_auxiliary(self, count: int) -> "ViewFeatures":
        """Leave out the last `count` encoders."""
        infos = self.infos[: len(self.infos) - count]
        return ViewFeatures(self.views, self.values[..., : sum(info.width for info in infos)], infos)

    def per_view(self, labels: np.ndarray) -> np.ndarray:
        """`labels` has a row for the frames as taken and one for their mirror images. Give one a view."""
        return labels[[int(view.mirrored) for view in self.views]]
