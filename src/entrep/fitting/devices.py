"""Leave-one-device-out validation, and warnings for classes that a head could tell by their camera."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from entrep.core.records import Record
from entrep.fitting.tasks import Tasks
from entrep.model.training_facts import HELD_OUT_DEVICE

# Of the errors made by always naming the commonest class, the share that knowing the device removes.
_CONFOUNDED = 0.5


def device_folds(records: Sequence[Record]) -> np.ndarray | None:
    """Number the frames' devices, or return None unless the data names several."""
    if len({record.device for record in records} - {None}) < 2:
        return None
    return np.unique([record.device or "" for record in records], return_inverse=True)[1]


def confounding_warnings(records: Sequence[Record]) -> Iterator[str]:
    counts = Counter((record.region, record.device) for record in records if record.region and record.device)
    regions, devices = (sorted({pair[n] for pair in counts}) for n in (0, 1))
    if len(devices) < 2 or len(regions) < 2:
        return
    table = np.array([[counts[region, device] for device in devices] for region in regions])
    for region, row in zip(regions, table, strict=True):
        if np.count_nonzero(row) == 1:
            yield f'Every "{region}" frame is from one device, "{devices[row.argmax()]}". Test it on another.'
    by_device, commonest = table.max(axis=0).sum() / table.sum(), table.sum(axis=1).max() / table.sum()
    if by_device - commonest >= _CONFOUNDED * (1 - commonest):
        yield (
            f"The device alone predicts the class of {by_device:.0%} of the frames, against {commonest:.0%} "
            "for the commonest class. Accuracy on held-out groups may overstate that on another camera."
        )


def device_figures(
    records: Sequence[Record], tasks: Tasks, logits: np.ndarray
) -> dict[str, dict[str, float]]:
    """Score each device's frames whose class another device shows too. `logits` never saw that device."""
    task, figures = tasks.heads["region"], {}
    truth, predicted, devices = (
        task.targets[0],
        logits.argmax(axis=1),
        np.array([r.device or "" for r in records]),
    )
    assert tasks.organs is not None
    for device in sorted(set(devices.tolist()) - {""}):
        rows = (devices == device) & task.labelled & np.isin(truth, truth[devices != device])
        if rows.any():
            figures[HELD_OUT_DEVICE + device] = {
                "frames": float(rows.sum()),
                "accuracy": float((predicted == truth)[rows].mean()),
                "organ_accuracy": float((tasks.organs[predicted] == tasks.organs[truth])[rows].mean()),
            }
    return figures
