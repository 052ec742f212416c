"""Fills a template. Everything is escaped, and the page needs no other file, no script and no network."""

import base64
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from uavlit.io.files import write_atomically
from uavlit.reporting import charts
from uavlit.reporting.findings import points


def write_page(path: Path, template: str, **content: Any) -> None:
    environment = Environment(
        loader=PackageLoader("uavlit.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"points": points, "shade": charts.shade, "signed": signed, "embedded": _embedded}
    environment.globals |= {"chart_width": charts.WIDTH, "chart_height": charts.HEIGHT}
    write_atomically(path, environment.get_template(template).render(content).encode(errors="replace"))


def signed(difference: float | None) -> str:
    return "-" if difference is None else f"{100 * difference:+.1f}"


def _embedded(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
