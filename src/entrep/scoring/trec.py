"""TREC run files: a line of `query Q0 frame rank score tag` for each hit.

Fields cannot hold spaces, so spaces and % in names and queries are written as %20 and %25.
"""

import math
import re
from collections import defaultdict
from urllib.parse import quote, unquote

from entrep.core.errors import EntrepError
from entrep.scoring.metrics import Rankings

SUFFIXES = (".run", ".trec")


def _field(text: str) -> str:
    return re.sub(r"[\s%]|^#", lambda match: quote(match[0]), text)


def run_bytes(rankings: Rankings) -> bytes:
    """Scores fall strictly, since readers order by score and break ties their own way."""
    lines = (
        f"{_field(query)} Q0 {_field(frame)} {rank} {len(frames) - rank + 1} entrep\n"
        for query, frames in rankings.items()
        for rank, frame in enumerate(frames, 1)
    )
    return "".join(lines).encode("utf-8", "backslashreplace")


def parse_run(text: str, source: object) -> list[tuple[str, list[str]]]:
    """Return each query's frames by falling score, and then by rank."""
    hits = defaultdict(list)
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        try:
            query, _, frame, rank, score, _ = line.split()
            order = -float(score), float(rank)
            if any(map(math.isnan, order)):
                raise ValueError
        except ValueError:
            cause = 'expected "query Q0 frame rank score tag", with %20 for a space'
            raise EntrepError(f"{source}, line {number}: {cause}") from None
        hits[unquote(query)].append((*order, unquote(frame)))
    return [(query, [frame for *_, frame in sorted(query_hits)]) for query, query_hits in hits.items()]
