"""One data path: its format, its splits, and the files that were left over."""

import time
from dataclasses import asdict, dataclass
from pathlib import Path

from uavlit.config.schema import SourceConfig
from uavlit.data import formats
from uavlit.data.label_cache import LabelCache
from uavlit.data.metadata import with_name_fields, with_table
from uavlit.data.reading.accounting import account
from uavlit.data.reading.checks import checked_records
from uavlit.data.reading.files import Files
from uavlit.data.reading.labels import Labels, number_classes
from uavlit.data.records import Problem, Records
from uavlit.errors import UserError

_WORTH_REMEMBERING = 2  # seconds of reading


@dataclass(frozen=True)
class Contents:
    format: str
    splits: list[str]
    problems: list[Problem]  # the files that were left over, and what is in doubt about the whole set
    failures: dict[str, str]  # why a split cannot be read
    backgrounds: dict[str, list[str]]  # the images of each split that have no label file


class DataSet:
    """The labels of all splits are matched with their images at once. Only a split that is asked for is checked."""

    def __init__(self, path: Path, source: SourceConfig) -> None:
        if not path.exists():
            raise UserError(f"The data path {path} does not exist. Give a folder, a data.yaml or a COCO file.")
        self.path, self._source, self._started = path, source, time.time()
        self._labels: dict[str, Labels] = {}
        self._tables: dict[str, Path | None] = {}
        self._watched: dict[str, set[str]] = {}
        self._records: dict[str, Records] = {}
        self._remembered: set[str] = set()
        self._cache = LabelCache(str(path), source.name_pattern, source.fps, source.voc_origin)
        # A user's reader may change, or read files that nothing watches.
        if source.reader is None and (recalled := self._cache.recalled_contents()):
            self.contents = Contents(**recalled | {"problems": [Problem(**one) for one in recalled["problems"]]})
        else:
            self.contents = self._survey()

    def records(self, split: str) -> Records:
        """A split as it is on disk, with its metadata and its unusable frames."""
        if split in self.contents.failures:
            raise UserError(self.contents.failures[split])
        if split not in self._records and (recalled := self._cache.recalled_split(split)):
            self._records[split] = recalled
            self._remembered.add(split)
        if split not in self._records:
            if split not in self._labels:  # the contents came from the cache, which does not have this split
                self._survey()
            records = with_name_fields(checked_records(self._labels.pop(split)), self._source.name_pattern)
            table = self._tables[split]
            self._records[split] = with_table(records, table) if table else records
            self._remember()
        return self._records[split]

    def _survey(self) -> Contents:
        files = Files(self.path)
        format_name, splits = self._read(files)
        number_classes(splits.values())
        for split, labels in splits.items():
            if not (labels.frames or labels.postponed or labels.failure):
                labels.failure = UserError(f"{self.path}: the split '{split}' has no labelled images.")
            self._tables[split] = files.child(labels.root, "meta.csv")
        problems = [note for labels in splits.values() for note in labels.notes] + account(files, splits)
        self._labels, self._watched = dict(splits), files.watched
        failures = {split: str(labels.failure) for split, labels in splits.items() if labels.failure}
        backgrounds = {split: _backgrounds(labels) for split, labels in splits.items()}
        return Contents(format_name, list(splits), problems, failures, backgrounds)

    def _read(self, files: Files) -> formats.Reading:
        spec = self._source.reader
        if spec is None:
            return formats.recognise(files, formats.built_in_readers(self._source.fps, self._source.voc_origin))
        reader: formats.Reader = spec.create(formats.Reader)
        splits = reader.read(files)
        if not isinstance(splits, dict) or not all(isinstance(labels, Labels) for labels in splits.values()):
            raise UserError(f'{spec.class_path}.read must return a dict of Labels by split, such as {{"all": labels}}.')
        if not splits:
            raise UserError(f"{spec.class_path} finds no labels in {self.path}.")
        return formats.Reading(spec.class_path, splits)

    def _remember(self) -> None:
        is_slow = time.time() - self._started >= _WORTH_REMEMBERING
        if is_slow and self._source.reader is None and not self._cache.is_open:
            self._cache.remember_contents(asdict(self.contents), self._watched, self._started)
        if self._cache.is_open:
            for split in self._records.keys() - self._remembered:
                self._cache.remember_split(split, self._records[split])
                self._remembered.add(split)


def _backgrounds(labels: Labels) -> list[str]:
    rejected = set(labels.rejected)
    return [frame.path for number, frame in enumerate(labels.frames) if not frame.label_file and number not in rejected]
