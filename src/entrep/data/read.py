"""Read a dataset in any supported layout, without being told which."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from entrep.core.errors import EntrepError
from entrep.core.files import FRAME_FORMATS, PassedOver, PathLike, is_file, is_frame, list_files, list_folders
from entrep.core.labels import LabelSet
from entrep.core.names import label_key, name_key, normalize_text
from entrep.core.progress import note
from entrep.core.records import TYPES, Record
from entrep.data.annotations import TABLE_SUFFIXES, Annotations, read_annotations
from entrep.data.dataset import Dataset
from entrep.data.formats.in_memory import (
    RECORDS,
    RecordsLike,
    file_names,
    is_dataframe,
    json_records,
    records_table,
)
from entrep.data.layout import group_in_name, rows_from_folders, split_name, split_of
from entrep.data.locate import FrameIndex, RecordPaths
from entrep.data.tables import ARCHIVE_FIELDS, Row
from entrep.scoring.submission import TRACKS

DatasetLike = Dataset | PathLike | RecordsLike
# Given a name, the table that it stands in and its split, return the frame.
FindFrame = Callable[[str, Path, str | None], Path]

LABELS_FILE = "labels.toml"
TYPE_WORDS = {label_key(word): word for word in TYPES}
TYPE_WORDS |= {label_key("bình thường"): "normal", label_key("bất thường"): "abnormal"}


def read_dataset(
    path: PathLike | RecordsLike,
    *,
    labels: PathLike | LabelSet | None = None,
    columns: Mapping[str, str] | None = None,
    root: PathLike | None = None,
) -> Dataset:
    """Read a folder, a zip, one table whose frames lie beside it, a list of dicts or a pandas DataFrame.

    `labels` is a preset's name, a TOML file, or class names between commas. Without it the label
    set is a `labels.toml` in the data, else `ent7` where the classes fit it, else the data's own.
    `columns` maps a table's own headings to fields, as in `{"Hospital no.": "Patient"}`.
    `root` is the folder or zip where the relative paths of dicts or of a DataFrame start.
    """
    if not isinstance(path, str | os.PathLike):
        return _read_records(path, None if root is None else Path(root), labels, columns)
    if root is not None:
        raise EntrepError(f"{path}: its frames lie in it or beside it. `root` is for dicts or a DataFrame.")
    return _read_files(Path(path), labels, columns)


def _read_files(
    source: Path, labels: PathLike | LabelSet | None, columns: Mapping[str, str] | None
) -> Dataset:
    files = list_files(source)
    one_table = files is None
    if files is None:
        if source.suffix.lower() not in TABLE_SUFFIXES:
            raise EntrepError(f"{source}: not a dataset. Give a folder, a zip, or a JSON, CSV or XLSX table.")
        root, tables = source.parent, [source]
        files = list_files(root) or []
    else:
        root, tables = source, [file for file in files if file.suffix.lower() in TABLE_SUFFIXES]
    frames = [file for file in files if is_frame(file)]
    if labels is None:
        nearby = (file for file in files if not one_table or file.parent == root)
        labels = next((file for file in nearby if file.name == LABELS_FILE), None)
    label_set = None if labels is None else LabelSet.load(labels)

    annotations = {table: read_annotations(table, one_table, columns) for table in tables}
    for annotation_file in filter(None, annotations.values()):
        for text in annotation_file.notes:
            note(text)
    builder = _DatasetBuilder(root, FrameIndex(frames).find, [*filter(None, annotations.values())])
    if not one_table:
        builder.add_unlisted(frames, label_set)
    if not builder.rows and not builder.text_pairs:
        expected = "records" if one_table else f"{FRAME_FORMATS} frames"
        raise EntrepError(f"{source}: holds no {expected}")
    if not builder.regions():
        for file in files:
            if file.suffix.lower() in (".xls", ".ods", ".numbers"):
                note(f"{file}: was not read. Save it as XLSX or CSV.")
            elif annotations.get(file, True) is None:
                note(f'{file}: was not read, since it has no heading "Path".')
    return builder.dataset(source, label_set or LabelSet.infer(builder.regions()))


def _under_one_folder(frames: Sequence[Path], root: Path) -> tuple[Path, Sequence[Path]]:
    """Return `root` if it holds all the frames, and else the nearest folder that does."""
    if all(f.is_relative_to(root) and f.is_absolute() == root.is_absolute() for f in frames):
        return root, frames
    frames = [frame.absolute() for frame in frames]
    try:
        return Path(os.path.commonpath([frame.parent for frame in frames])), frames
    except ValueError as error:
        raise EntrepError(
            f"{RECORDS}: their frames lie on several drives. Make a dataset of each."
        ) from error


def _read_records(
    given: RecordsLike,
    root: Path | None,
    labels: PathLike | LabelSet | None,
    columns: Mapping[str, str] | None,
) -> Dataset:
    if root and list_folders(root, PassedOver()) is None:
        raise EntrepError(f"{root}: is a file, and `root` is a folder or a zip")
    records = json_records(given)
    table = records_table(records, columns)
    for text in table.notes:
        note(text)
    paths = RecordPaths(root, file_names(records, columns))
    named = [
        *{(row.values["name"], row.values.get("split")): 0 for row in table.rows if "name" in row.values}
    ]
    found = [paths.find(*name) for name in named]
    folder, frames = _under_one_folder(found, root or Path())
    by_name = dict(zip(named, frames, strict=True))
    builder = _DatasetBuilder(
        folder, lambda name, _, split: by_name[name, split], [Annotations(RECORDS, table.rows)]
    )
    if missing := [frame for frame in builder.rows if not is_file(frame)]:
        count = f"{len(missing)} of {len(builder.rows)} frames"
        advice = "" if root else " Pass root=FOLDER to say where they lie."
        note(f"{RECORDS}: {count} are missing, such as {missing[0]}.{advice}")
    if labels is None and root and is_file(root / LABELS_FILE):
        labels = root / LABELS_FILE
    return builder.dataset(
        folder, LabelSet.infer(builder.regions()) if labels is None else LabelSet.load(labels)
    )


def as_dataset(data: DatasetLike, labels: PathLike | LabelSet | None = None) -> Dataset:
    return data if isinstance(data, Dataset) else read_dataset(data, labels=labels)


def as_datasets(
    data: DatasetLike | Iterable[DatasetLike], labels: PathLike | LabelSet | None = None
) -> list[Dataset]:
    """A list of dicts is one dataset, and any other list is several."""
    sources: list[Any] = [data]
    if isinstance(data, Iterable) and not (isinstance(data, str | bytes | Mapping) or is_dataframe(data)):
        items = [*data]
        sources = [items] if not items or isinstance(items[0], Mapping) else items
    return [as_dataset(source, labels) for source in sources]


class _DatasetBuilder:
    """Everything that a dataset's files say, gathered by frame."""

    def __init__(self, root: Path, find: FindFrame, files: Sequence[Annotations]) -> None:
        self.root = root
        self.rows: dict[Path, list[Row]] = {}
        self.names: dict[Path, str] = {}
        self.image_pairs: dict[Path, list[Path]] = defaultdict(list)
        self.text_pairs: dict[str, list[Path]] = defaultdict(list)
        self.text_splits: dict[str, set[str | None]] = defaultdict(set)
        self.to_classify: set[Path] = set()
        self._find = find
        self._texts: dict[str, str] = {}
        for file in files:
            self._add(file)

    def _frame(self, name: str, table: Path, split: str | None = None) -> Path:
        frame = self._find(name, table, split)
        if table.stem.lower() in TRACKS:  # Submissions must spell names as these files do.
            self.names.setdefault(frame, normalize_text(name))
        self.rows.setdefault(frame, [])
        return frame

    def _add(self, file: Annotations) -> None:
        for row in file.rows:
            if "name" not in row.values:
                raise EntrepError(f"{row.where}: names no file")
            self.rows[self._frame(row.values["name"], file.path, row.values.get("split"))].append(row)
        self.to_classify.update(self._frame(name, file.path) for name in file.to_classify)
        for query, partners in file.image_pairs:
            frame = self._frame(query, file.path)
            self.image_pairs[frame] += {self._frame(name, file.path): 0 for name in partners}.keys() - {frame}
        for spelling, relevant in file.text_pairs:
            text = self._texts.setdefault(name_key(spelling), spelling)
            self.text_pairs[text] += [self._frame(name, file.path) for name in relevant]
            if not relevant:
                self.text_splits[text].add(split_of(file.path, self.root))

    def regions(self) -> list[str]:
        return [row.values["region"] for rows in self.rows.values() for row in rows if "region" in row.values]

    def add_unlisted(self, frames: Sequence[Path], labels: LabelSet | None) -> None:
        """Add the frames that no table names, and take classes from folders if no table gives any."""
        has_classes = self.regions() or self.to_classify
        from_folders = {} if has_classes else rows_from_folders(frames, self.root, labels)
        for frame in frames:
            rows = self.rows.setdefault(frame, [])
            if folder := from_folders.get(frame):
                filled = {key for row in rows for key in row.values}
                rows.append(Row(folder.where, {k: v for k, v in folder.values.items() if k not in filled}))

    def _record(self, frame: Path, labels: LabelSet) -> Record:
        values: dict[str, str] = {}
        sources: dict[str, str] = {}
        for row in self.rows[frame]:
            for key, text in row.values.items():
                if key == "name" or key in ARCHIVE_FIELDS:
                    continue
                value = _canonical(key, text, labels, row.where)
                if name_key(values.setdefault(key, value)) != name_key(value):
                    raise EntrepError(
                        f'{row.where}: gives {frame.name} the {key.replace("_en", "")} "{value}", '
                        f'but {sources[key]} gives "{values[key]}". Correct or remove one.'
                    )
                sources.setdefault(key, row.where)
        defaults = {"group": group_in_name(frame), "split": split_of(frame, self.root)}
        return Record(self.names[frame], frame, **(defaults | values))

    def dataset(self, source: Path, labels: LabelSet) -> Dataset:
        counts = Counter((split_of(frame, self.root), name_key(frame.name)) for frame in self.rows)
        for frame in self.rows:
            unique = counts[split_of(frame, self.root), name_key(frame.name)] == 1
            self.names.setdefault(frame, frame.name if unique else frame.relative_to(self.root).as_posix())
        return Dataset(
            source,
            tuple(self._record(frame, labels) for frame in sorted(self.rows)),
            labels,
            {query: tuple(sorted(set(frames))) for query, frames in self.image_pairs.items()},
            {text: tuple(sorted(set(frames))) for text, frames in self.text_pairs.items()},
            frozenset(self.to_classify),
            {text: frozenset(splits) for text, splits in self.text_splits.items()},
        )


def _canonical(key: str, text: str, labels: LabelSet, where: str) -> str:
    if key == "region":
        return labels.resolve(text, where)
    if key == "type":
        if label_key(text) not in TYPE_WORDS:
            raise EntrepError(f'{where}: the type "{text}" is neither "normal" nor "abnormal"')
        return TYPE_WORDS[label_key(text)]
    return split_name(text) if key == "split" else text
