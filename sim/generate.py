"""Renders a data set."""

import logging
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from uavlit.errors import UserError
from uavlit.io.files import write_json
from uavlit.io.folders import claimed
from uavlit.simulation.backends.airsim_settings import airsim_settings
from uavlit.simulation.config import SimConfig
from uavlit.simulation.contact_sheet import write_contact_sheet
from uavlit.simulation.scenarios import make_scenario
from uavlit.simulation.scenarios.base import Scenario
from uavlit.simulation.style import choose_style
from uavlit.simulation.workers import make_frames
from uavlit.simulation.writer import Writer, as_begun, earlier_backgrounds, refuse_foreign

log = logging.getLogger(__name__)

PREVIEW_AFTER = 100  # frames, so that a long run can be judged early


def generate(config: SimConfig, out: Path, resume: bool = False) -> Path:
    """Renders into `out` the frames that it lacks, and returns `out`."""
    out = Path(out)
    for path in config.backgrounds.path:
        if out.resolve().is_relative_to(path.resolve()):
            raise UserError(f"{out} lies inside the backgrounds, which are never written to. Choose another --out.")
    refuse_foreign(out)
    config = as_begun(config, out) if resume else config
    scenario = make_scenario(config, choose_style(config, earlier_backgrounds(out) if resume else ()))
    with claimed(out):
        writer = Writer(out, config, scenario.style, resume)
        if config.backend == "airsim":
            write_json(out / "settings.json", airsim_settings(scenario))
        try:
            _render_missing(scenario, writer)
        finally:
            writer.finish()
        log.info("%d frames are in %s. Look at %s", writer.count(), out, write_contact_sheet(writer))
    return out


def _render_missing(scenario: Scenario, writer: Writer) -> None:
    config = scenario.config
    total = min(len(scenario), config.limit or len(scenario))
    done = sum(map(writer.has, range(total)))

    def unfinished_clips() -> Iterator[list[int]]:
        for start in range(0, total, scenario.clip_length):
            if clip := [i for i in range(start, min(start + scenario.clip_length, total)) if not writer.has(i)]:
                yield clip

    with closing(make_frames(config, scenario.style, unfinished_clips())) as frames:
        progress = tqdm(frames, "Rendering", total, initial=done, unit="frame", smoothing=0, disable=None)
        for count, frame in enumerate(progress, 1):
            writer.add(frame)
            if count == PREVIEW_AFTER:
                write_contact_sheet(writer)
