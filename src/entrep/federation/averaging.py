"""Train a member's adapters by federated averaging: an epoch at each site, and then their weighted mean."""

from collections.abc import Mapping, Sequence

import numpy as np

from entrep.core.progress import track
from entrep.federation.classes import FederatedMember
from entrep.federation.descent import fit_linear
from entrep.federation.sites import NO_FOLD, SharedEncoder, Sites
from entrep.training.export.graphs import frozen_image_graph
from entrep.training.pretrained import Pretrained
from entrep.training.recipe import Member

_STARTING_L2 = 100.0
# A mean of the sites' epochs moves less far than one epoch over all their frames. This makes up for some.
# Adding the sites' moves, or weighting them by the root of their shares, is no better on held-out groups.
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
    """Train once for each fold, and once on all frames. The heads that go along are only scaffolding."""
    from entrep.training.nn.adapters import Adapters

    assert member.tune
    plain = sites.view(name, frozen_image_graph(source, member.model_copy(update={"tune": None})))
    held, sizes = [*range(folds), NO_FOLD], [*map(len, tasks.values())]
    standardise = plain.whole.standardise
    # From a head that already tells all classes apart, a site with only one of them has little to pull at.
    starts = [fit_linear(sites, plain, task, len(own), held, [_STARTING_L2]) for task, own in tasks.items()]
    views: list[SharedEncoder] = []
    for number, fold in enumerate(held):
        adapters, heads = Adapters(source, member, standardise, sizes, seed), [s[number][0] for s in starts]
        weights = [
            *adapters.weights[:-2],
            np.vstack([head.weight * standardise.scale for head in heads]),
            np.hstack([head(standardise.mean) for head in heads]),
        ]
        sites.ask("start_adapters", member=member.model_dump(), digest=source.digest, standardise=standardise)
        label = "Adapters, all frames" if fold == NO_FOLD else f"Adapters, fold {fold + 1} of {folds}"
        moves = [np.zeros_like(own) for own in weights]
        for epoch in track(range(member.tune.epochs), member.tune.epochs, label):
            count, *totals = sites.total("train_adapters", weights=weights, fold=fold, epoch=epoch)
            if count:
                moves = [
                    _MOMENTUM * m + t / count - w for m, t, w in zip(moves, totals, weights, strict=True)
                ]
                weights = [(w + m).astype(np.float32) for w, m in zip(weights, moves, strict=True)]
        adapters.weights = weights
        views.append(sites.view(f"{name}.{number}", adapters.export()))
    return FederatedMember(views[-1], views[:-1])
