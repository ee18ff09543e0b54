"""FedAvg with server momentum. Only LoRA adapters and a head are averaged, after each local epoch."""

from collections.abc import Mapping, Sequence

import numpy as np

from entrep.core.progress import track
from entrep.federation.aggregation import NO_FOLD, Sites
from entrep.federation.classes import FederatedMember
from entrep.federation.components import SharedEncoder
from entrep.federation.descent import fit_linear
from entrep.training.export.graphs import frozen_image_graph
from entrep.training.pretrained import Pretrained
from entrep.training.recipe import Member

_STARTING_L2 = 100.0
# A mean of the sites' epochs moves less far than one epoch over all their frames. Momentum recovers some.
# Adding the sites' updates, or weighting them by the root of their shares, is no better on held-out groups.
_MOMENTUM = 0.5


def train_adapters(
    sites: Sites,
    name: str,
    source: Pretrained,
    member: Member,
    tasks: Mapping[str, Sequence[str]],
    folds: int,
    seed: int,
) -> FederatedMember:
    """Train once for each fold, and once on all frames. The heads trained alongside are discarded."""
    from entrep.training.nn.adapters import Adapters

    assert member.tune
    untuned = member.model_copy(update={"tune": None})
    frozen = SharedEncoder.share(sites, name, frozen_image_graph(source, untuned))
    left_out, sizes = [*range(folds), NO_FOLD], [*map(len, tasks.values())]
    standardise = frozen.pca.standardise
    # Starting from a head that separates all classes limits the drift of a site with only one of them.
    starts = [fit_linear(sites, frozen, task, len(tasks[task]), left_out, [_STARTING_L2]) for task in tasks]
    encoders: list[SharedEncoder] = []
    # A site loads the weights itself, and the hub's newest may no longer be the coordinator's.
    pinned = member.model_dump() | {"revision": source.revision}
    for number, fold in enumerate(left_out):
        adapters, heads = Adapters(source, member, standardise, sizes, seed), [s[number][0] for s in starts]
        head_weight = np.vstack([head.weight * standardise.scale for head in heads])
        weights = [*adapters.weights[:-2], head_weight, np.hstack([head(standardise.mean) for head in heads])]
        sites.ask("start_adapters", member=pinned, digest=source.digest, standardise=standardise)
        label = "Adapters, all frames" if fold == NO_FOLD else f"Adapters, fold {fold + 1} of {folds}"
        velocity = [np.zeros_like(weight) for weight in weights]
        for epoch in track(range(member.tune.epochs), member.tune.epochs, label):
            count, *totals = sites.total("train_adapters", weights=weights, fold=fold, epoch=epoch)
            if count:
                for n, (weight, total) in enumerate(zip(weights, totals, strict=True)):
                    velocity[n] = _MOMENTUM * velocity[n] + total / count - weight
                    weights[n] = (weight + velocity[n]).astype(np.float32)
        adapters.weights = weights
        encoders.append(SharedEncoder.share(sites, f"{name}.{number}", adapters.export()))
    return FederatedMember(encoders[-1], encoders[:-1])
