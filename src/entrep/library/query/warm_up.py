"""Do in advance what the first searches of a server would wait for."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from entrep.core.records import TYPES
from entrep.library.query.candidates.by_image import suitability
from entrep.library.query.candidates.by_text import model_scores
from entrep.library.query.candidates.scopes import scope_of
from entrep.library.query.descriptions import stored_descriptions
from entrep.library.query.filters import Filter
from entrep.library.query.search import search_by_text
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.retrieval.describe import most_specific

_TYPICAL_FRAMES, _FINDINGS = 16, 12

Step = Callable[[], object]


def _prepare_filter(snapshot: LibrarySnapshot, wanted: Filter) -> None:
    scope_of(snapshot, wanted).id_filter(snapshot, "image")


def _scans(snapshot: LibrarySnapshot) -> Iterator[Step]:
    """Each of these passes over all frames is cached, and later follows the frames that change."""
    pipeline, heads = snapshot.text_pipeline, snapshot.engine.heads
    ontology = pipeline.parser.ontology
    findings = [*map(ontology.name, most_specific(heads, ontology)[:_FINDINGS])]
    filters = [Filter(), *(Filter(region=name) for name in snapshot.regions.names)]
    filters += [*(Filter(type=kind) for kind in TYPES), *(Filter(finding=name) for name in findings)]
    for wanted in filters:
        yield partial(_prepare_filter, snapshot, wanted)
    for row in np.linspace(0, len(snapshot) - 1, _TYPICAL_FRAMES, dtype=int).tolist():
        yield partial(suitability, snapshot, snapshot.vectors.outputs[row])
    if heads.text:
        for words in (*findings, *(f"no {name}" for name in findings)):
            yield partial(model_scores, snapshot.described, pipeline.query(words))
        for organ in sorted(ontology.organs):
            yield partial(search_by_text, snapshot, ontology.name(organ), 1, Filter())


def warm_up_steps(snapshot: LibrarySnapshot) -> Iterator[Step]:
    """Yield short steps, so that a server can stop between them."""
    engine, pipeline = snapshot.engine, snapshot.text_pipeline
    yield from (partial(engine.encode_texts, ["ear"]), lambda: engine.image_encoder, snapshot.prepare)
    if snapshot.large:
        yield from _scans(snapshot)
    if engine.heads.can.describe:
        _, descriptions = pipeline.descriptions(stored_descriptions(snapshot))
        yield from (partial(pipeline.vector, query) for query in descriptions.queries)
