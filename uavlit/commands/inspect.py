"""`uavlit inspect`: what is in a data set, and what is wrong with it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from uavlit.commands.arguments import Overrides, PathLike, absolute, with_flags
from uavlit.config.recipes import load
from uavlit.config.schema import ScoringConfig
from uavlit.data.classes import check_class_map, mapped_classes
from uavlit.data.data_set import DataSet
from uavlit.data.frames import read_frame
from uavlit.data.leaks import kinship, same_pictures
from uavlit.data.records import BAD_PIXELS, Problem, Records, concatenated
from uavlit.data.sources import chosen_frames, chosen_split, is_one_splits_file
from uavlit.errors import UserError, explained_os_errors, some_of
from uavlit.evaluation.bins import MOST_VALUES, SIZE_BINS, binned
from uavlit.io import drawing
from uavlit.io.images import encoded
from uavlit.io.names import folded
from uavlit.io.outputs import Guard, made_from
from uavlit.reporting.charts import Series, line_chart
from uavlit.reporting.html import write_page
from uavlit.reporting.page import REPORT

_SHEET_FRAMES = 12


@dataclass(frozen=True)
class _Survey:
    name: str
    found: dict[str, Any]
    records: Records | None  # all splits together
    sizes: np.ndarray


@explained_os_errors()
def inspect(
    path: PathLike,
    synthetic: PathLike | None = None,
    out: PathLike | None = None,
    overrides: Overrides = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """What is in a data set, and what is wrong with it.

    Args:
        path: A folder, a data.yaml or a COCO file.
        synthetic: A second set to compare it with.
        out: A folder for a page with contact sheets.
        overrides: A source's keys and the `eval` keys, as {"any.key": value}.
        overwrite: Replaces a page that uavlit did not write, or could not write again.
    """
    source = load(ScoringConfig, with_flags(overrides, {"path": path}))
    sources = [source, *([ScoringConfig(path=(absolute(synthetic),), eval=source.eval)] if synthetic else [])]
    paths, guard = [one.path[0] for one in sources], Guard("inspect", overwrite)
    page = None if out is None else absolute(out) / REPORT
    if page:
        guard.check_folder(page.parent, paths)
        guard.check(page)
    surveys = list(map(_survey, sources))
    comparison = list(_compared(*surveys)) if synthetic else []
    if page:
        shares = np.linspace(1, 99, 50)
        curves = [
            Series(one.name, list(zip(np.percentile(one.sizes, shares), shares, strict=True)))
            for one in surveys
            if len(one.sizes)
        ]
        with guard.writing(made_from(*paths), page):
            write_page(
                page,
                "inspection.html",
                sets=[{"name": one.name, "found": one.found, "sheet": _contact_sheet(one.records)} for one in surveys],
                comparison=comparison,
                sizes=line_chart("Objects up to each size (%)", "square root of the area (px)", curves, (0, 100)),
            )
    return surveys[0].found | ({"synthetic": surveys[1].found, "comparison": comparison} if synthetic else {})


def _survey(source: ScoringConfig) -> _Survey:
    path = source.path[0]
    data_set = DataSet(path, source)
    contents, alone = data_set.contents, source.split or is_one_splits_file(path)
    written, problems = {}, []
    for name in [chosen_split(data_set, source.split, "val")] if alone else contents.splits:
        try:
            written[name] = data_set.records(name)
        except UserError as error:
            problems.append(Problem(str(path), None, f"split {name}: {error}"))
    if written:
        check_class_map(source.class_map, list(written.values()))
    splits = {
        name: chosen_frames(mapped_classes(records, source.class_map), source) for name, records in written.items()
    }
    whole = concatenated(list(splits.values())) if splits else None
    problems += [*(whole.problems if whole else ()), *contents.problems, *_shared_between(splits, path)]
    reference = source.eval.reference_size
    found = {
        "format": contents.format,
        "classes": list(whole.classes) if whole else [],
        "splits": {name: _counts(records, reference) for name, records in splits.items()},
        "metadata": _metadata_counts(whole) if whole else {},
        "without_label_file": [image for name in splits for image in contents.backgrounds[name]],
        "problems": [
            {"file": problem.file, "line": problem.line, "message": problem.message, "unusable": bool(problem.fault)}
            for problem in dict.fromkeys(problems)
        ],
    }
    return _Survey(path.name, found, whole, _object_sizes(whole, reference) if whole else np.zeros(0))


def _object_sizes(records: Records, reference_size: int | None) -> np.ndarray:
    longer = records.sizes.max(1).clip(1)[records.owners[~records.ignored]]
    return records.object_sizes() * (reference_size / longer if reference_size else 1)


def _counts(records: Records, reference_size: int | None) -> dict[str, Any]:
    sizes, labels = _object_sizes(records, reference_size), records.labels[~records.ignored]
    return {
        "images": len(records),
        "boxes": len(labels),
        "ignored": int(records.ignored.sum()),
        "unusable_images": int((records.faults > 0).sum()),
        "empty_images": int((np.diff(records.offsets) == 0).sum()),
        "classes": dict(
            zip(records.classes, np.bincount(labels, minlength=len(records.classes)).tolist(), strict=True)
        ),
        "sizes": {
            name: int(((sizes >= low) & (sizes < high)).sum())
            for name, (low, high) in SIZE_BINS.items()
            if name != "0-32"
        },
    }


def _metadata_counts(records: Records) -> dict[str, dict[str, int]]:
    """Frames for each value of each field, and boxes for each pose."""
    fields = {}
    for name, texts in (records.metadata | {"pose": records.poses[~records.ignored]}).items():
        values, groups = binned(texts)
        counts = Counter(groups.tolist())
        shown, rest = values[:MOST_VALUES], values[MOST_VALUES:]
        if shown:
            others = {f"{len(rest)} other values": sum(counts[value] for value in rest)} if rest else {}
            fields[name] = {value: counts[value] for value in shown} | others
    return fields


def _shared_between(splits: Mapping[str, Records], path: Path) -> Iterator[Problem]:
    for first, second in combinations([name for name in splits if name != "trainval"], 2):
        one, other = splits[first], splits[second]
        for frame, copy in same_pictures(one, other):
            yield Problem(
                str(other.paths[copy]),
                None,
                f"{first} and {second} share this picture: it is the same as {one.paths[frame]}",
            )
        for shared in kinship(one, other):
            yield Problem(str(path), None, f"{first} and {second} share {shared}")


def _compared(real: _Survey, synthetic: _Survey) -> Iterator[str]:
    if real.records is None or synthetic.records is None or not len(real.sizes) or not len(synthetic.sizes):
        yield "One of the sets has no objects to compare."
        return
    for title, survey in (("Real", real), ("Synthetic", synthetic)):
        low, median, high = np.percentile(survey.sizes, [5, 50, 95])
        per_frame = len(survey.sizes) / len(survey.records or ())
        yield f"{title} objects are {low:.0f} to {high:.0f} px (90%), median {median:.0f}, {per_frame:.1f} a frame."
    low, high = np.percentile(synthetic.sizes, [1, 99])
    outside = ((real.sizes < low) | (real.sizes > high)).mean()
    yield f"{outside:.0%} of the real objects lie outside the synthetic sizes."
    if lacking := set(map(folded, real.records.classes)) - set(map(folded, synthetic.records.classes)):
        yield f"The synthetic set has no class called {some_of(sorted(lacking))}."
    for name in sorted(real.found["metadata"].keys() & synthetic.found["metadata"].keys()):
        extents = (_extent(survey.found["metadata"][name]) for survey in (real, synthetic))
        yield "{}: real {}; synthetic {}.".format(name, *extents)


def _extent(counts: Mapping[str, int]) -> str:
    values = list(counts)
    return ", ".join(values) if len(values) <= 4 else f"{values[0]}, ..., {values[-1]}"


def _contact_sheet(records: Records | None) -> bytes | None:
    if records is None or not len(readable := np.flatnonzero(records.faults & BAD_PIXELS == 0)):
        return None
    pictures = []
    for frame in np.unique(readable[np.linspace(0, len(readable) - 1, _SHEET_FRAMES).astype(int)]):
        boxes, ignored = records.boxes[records.span(frame)], records.ignored[records.span(frame)]
        layers = [(boxes[ignored], drawing.IGNORED), (boxes[~ignored], drawing.LABELLED)]
        pictures.append(drawing.thumbnail(read_frame(records, frame), 480, layers))
    return encoded(drawing.sheet(pictures, 3), quality=85)
