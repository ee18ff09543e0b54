"""The scoring program of a Codabench bundle. It needs only the standard library.

Usage: score.py INPUT OUTPUT, where INPUT holds the unpacked submission in `res/` and the truth in `ref/`.
"""

import json
import sys
from pathlib import Path

from entrep.core.errors import EntrepError
from entrep.core.files import list_files, read_bytes
from entrep.scoring.checking import Questions, outcomes, track_metrics
from entrep.scoring.submission import parse_submission


def score(folder: Path) -> dict[str, float]:
    reference = json.loads((folder / "ref" / "reference.json").read_bytes())
    questions, scores = Questions(**reference["questions"]), dict[str, float]()
    files = [file for file in list_files(folder / "res") or () if file.suffix.lower() in (".json", ".zip")]
    if not files:
        raise EntrepError("The submission holds no JSON file.")
    first_track, *other_tracks = questions.queries
    limit, tracks = reference["limit"], set()
    for file in files:
        submission = parse_submission(read_bytes(file, limit), file.name, questions.limits(limit))
        track = questions.track_of(submission) if other_tracks else first_track
        if track in tracks:
            raise EntrepError(f"Two files answer the {track} track.")
        tracks.add(track)
        answers, truth = questions.check(submission, track), reference["truth"][track]
        metrics = track_metrics(track, truth, outcomes(track, truth, answers))
        scores |= {f"{track}_{name}": 100 * share for name, share in metrics.items()}
    # Codabench keeps one entry for each user and one quota for all tracks, so an entry must be whole.
    if missing := [track for track in questions.queries if track not in tracks]:
        raise EntrepError(f"The submission does not answer every track. Add {missing[0]}.json.")
    return scores


if __name__ == "__main__":
    try:
        Path(sys.argv[2], "scores.json").write_text(json.dumps(score(Path(sys.argv[1]))))
    except EntrepError as error:
        sys.exit(f"error: {error}")
