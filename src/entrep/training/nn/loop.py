"""The one training loop: seeded, scheduled, stopped early, and resumed after a kill."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load, save_file
from torch import Tensor, nn

from entrep.core.atomic import atomic_file
from entrep.core.errors import EntrepError
from entrep.core.progress import note, track
from entrep.training.facts import History
from entrep.training.nn.unfreezing import Unfreezing
from entrep.training.recipe import Tune

_WARM_UP = 0.15


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@dataclass(frozen=True)
class Run:
    """One network's training.

    `stop` may end it before the schedule does. `frames_later` is the work of the runs that follow,
    for the time left.
    """

    label: str
    seed: Sequence[int]
    checkpoint: Path
    stop: int
    frames_later: int = 0


def learning_rate_factor(progress: float, schedule: str) -> float:
    """Linear warm-up, and then cosine decay or a constant rate."""
    if progress < _WARM_UP:
        return progress / _WARM_UP
    return (1 + math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))) / 2 if schedule == "cosine" else 1


def _section(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}


def _copy(tensors: dict[str, Tensor], prefix: str = "") -> dict[str, Tensor]:
    layout = torch.contiguous_format
    return {prefix + key: t.detach().cpu().clone(memory_format=layout) for key, t in tensors.items()}


def seed_epoch(seed: Sequence[int], epoch: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence([*seed, epoch]).generate_state(1)[0]))


class Stepper:
    """The optimiser on its schedule, in half precision on a GPU."""

    def __init__(self, head: nn.Module, unfreezing: Unfreezing, tune: Tune) -> None:
        groups = [([*head.parameters()], tune.head_learning_rate), *unfreezing.groups()]
        parameters = [{"params": layer} for layer, _ in groups]
        self.optimiser = torch.optim.AdamW(parameters, weight_decay=tune.weight_decay, fused=True)
        self._peaks, self._tune, self._device = [peak for _, peak in groups], tune, device().type
        self._scaler = torch.amp.GradScaler(self._device, enabled=self._device == "cuda")

    def step(self, loss_of: Callable[[Tensor], Tensor], rows: Tensor, epochs_done: float) -> float:
        factor = learning_rate_factor(epochs_done / self._tune.epochs, self._tune.schedule)
        for group, peak in zip(self.optimiser.param_groups, self._peaks, strict=True):
            group["lr"] = peak * factor
        with torch.autocast(self._device, torch.float16, enabled=self._scaler.is_enabled()):
            loss = loss_of(rows)
        self.optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.step(self.optimiser)
        self._scaler.update()
        return loss.item()


class _Checkpoint:
    """Everything that the next epoch depends on. Random numbers are seeded anew each epoch."""

    def __init__(self, network: nn.Module, optimiser: torch.optim.Optimizer, path: Path) -> None:
        self._network, self._optimiser, self._path = network, optimiser, path
        self.losses: list[float] = []
        self.best: dict[str, Tensor] = {}
        if path.is_file():
            saved = load(path.read_bytes())  # Windows could not replace a file that is still mapped.
            network.load_state_dict(_section(saved, "network/"))
            self.losses, self.best = saved["losses"].tolist(), _section(saved, "best/")
            numbers = {int(key.partition("/")[0]) for key in _section(saved, "optimiser/")}
            moments = {number: _section(saved, f"optimiser/{number}/") for number in numbers}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
            for weight, state in optimiser.state.items():
                # The fused optimiser walks raw memory, so moments must be laid out like their weight.
                for name in ("exp_avg", "exp_avg_sq"):
                    state[name] = torch.empty_like(weight).copy_(state[name])

    def save(self) -> None:
        tensors = _copy(self._network.state_dict(), "network/") | _copy(self.best, "best/")
        for number, moments in self._optimiser.state_dict()["state"].items():
            tensors |= _copy(moments, f"optimiser/{number}/")
        with atomic_file(self._path) as partial:
            save_file(tensors | {"losses": torch.tensor(self.losses, dtype=torch.float64)}, partial)

    @property
    def best_epoch(self) -> int:
        return int(np.argmin(self.losses)) + 1


def fit(
    network: nn.Module,
    head: nn.Module,
    unfreezing: Unfreezing,
    tune: Tune,
    run: Run,
    batches: Callable[[], Tensor],
    loss_of: Callable[[Tensor], Tensor],
    held_out_loss: Callable[[], float] | None = None,
) -> History:
    """Train `network`, which holds `head`, in place.

    `batches` draws an epoch's frame numbers, a row a step.
    """
    network.to(device())
    stepper = Stepper(head, unfreezing, tune)
    validate = held_out_loss if tune.patience else None
    state = _Checkpoint(network, stepper.optimiser, run.checkpoint)
    if state.losses:
        note(f"{run.label}: resuming after epoch {len(state.losses)}.")

    for epoch in range(len(state.losses), run.stop):
        if validate and state.losses and epoch - state.best_epoch >= tune.patience:
            break
        seed_epoch(run.seed, epoch)
        network.train()
        unfreezing.begin(epoch)
        start, steps, total = time.monotonic(), batches(), 0.0
        label = f"{run.label}, epoch {epoch + 1} of {run.stop}"
        for step, rows in enumerate(track(steps, len(steps), label)):
            total += stepper.step(loss_of, rows, epoch + (step + 0.5) / len(steps)) / len(steps)
        if not math.isfinite(total):
            raise EntrepError(f"{label}: the loss is no longer a number. Lower the recipe's learning_rate.")
        network.eval()
        state.losses.append(validate() if validate else total)
        if validate and state.best_epoch == epoch + 1:
            state.best = _copy(network.state_dict())
        state.save()
        left = (time.monotonic() - start) * (run.stop - epoch - 1 + run.frames_later / steps.numel())
        kind = "held-out loss" if validate else "loss"
        note(f"{label}: {kind} {state.losses[-1]:.3f}, {timedelta(seconds=round(left))} left")

    if validate:
        network.load_state_dict(state.best)
    network.cpu().eval()
    unfreezing.finish()
    return History(state.best_epoch if validate else run.stop, state.losses)
