"""Score submissions against a dataset. No model is loaded."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.files import PathLike, as_paths, digest_of, read_bytes
from entrep.core.labels import LabelSet
from entrep.core.progress import note
from entrep.core.records import Record
from entrep.data.dataset import Dataset
from entrep.data.read import DatasetLike, as_dataset
from entrep.data.truth import truth_of
from entrep.scoring import trec
from entrep.scoring.judge import Scores, judge
from entrep.scoring.submission import TRACKS, Submission, read_submission

_TEST_SPLITS = ("test", "public", "validation", "private")


def held_out_part(data: DatasetLike, split: str | None, labels: PathLike | LabelSet | None = None) -> Dataset:
    """Return the named split. Where the data has several and none is named, say which is taken."""
    data = as_dataset(data, labels)
    if split is None and len(data.splits) > 1:
        split = next((name for name in _TEST_SPLITS if name in data.splits), None)
        if split is None:
            names = ", ".join(data.splits)
            raise EntrepError(f"{data.source}: has the splits {names}. Choose one with --split.")
        note(f'Using the "{split}" split of {data.source}.')
    return data if split is None else data.split(split)


def _read_submissions(paths: Iterable[Path]) -> Iterator[Submission]:
    for path in paths:
        if not path.is_dir():
            yield read_submission(path)
            continue
        # `submit --trec` writes a run beside each zip, and the run is the longer list.
        files = [file for file in path.iterdir() if file.stem in TRACKS]
        runs = {file.stem: file for file in files if file.suffix in trec.SUFFIXES}
        others = [file for file in files if file.stem not in runs and file.suffix in (".zip", ".json")]
        if not (files := sorted([*others, *runs.values()])):
            raise EntrepError(f"{path}: holds no cls.zip, i2i.zip or t2i.zip")
        yield from map(read_submission, files)


def submissions_of(submission: PathLike | Iterable[PathLike] | Mapping[str, object]) -> list[Submission]:
    if isinstance(submission, Mapping):
        return [Submission("the submission", [(str(key), value) for key, value in submission.items()])]
    return list(_read_submissions(as_paths(submission)))


def _digests(records: Iterable[Record]) -> Iterator[str]:
    for record in records:
        with suppress(UnreadableFile):
            yield digest_of(read_bytes(record.path))


def part_to_test(data: DatasetLike, split: str | None, labels: PathLike | LabelSet | None) -> Dataset:
    """As `held_out_part`, with a warning where its files are those of the data's `train` split."""
    whole = as_dataset(data, labels)
    part = held_out_part(whole, split)
    trained = set(_digests(record for record in whole.records if record.split == "train"))
    if trained and (seen := sum(digest in trained for digest in _digests(part.records))):
        where = f'{seen} of these {len(part)} frames are in the "train" split of {whole.source}'
        note(f"{where}. For a model that was trained on it, they are no test.")
    return part


def score(
    truth: DatasetLike,
    submission: PathLike | Iterable[PathLike] | Mapping[str, object],
    *,
    track: str | None = None,
    split: str | None = None,
    labels: PathLike | LabelSet | None = None,
) -> Scores:
    """Score zip or JSON files, a folder of them, or a dict of answers. The frames need not be there."""
    data = held_out_part(truth, split, labels)
    return replace(judge(submissions_of(submission), truth_of(data), track), synthetic=data.synthetic)
