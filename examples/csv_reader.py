"""A label reader of your own: one CSV table with the columns image, class, x, y, w and h, in pixels.

uavlit inspect DATA --reader '{class_path: csv_reader.CsvReader, init_args: {table: boxes.csv}}'
"""

import csv
from collections import defaultdict

from uavlit import UserError
from uavlit.data.formats import Files, Labels, find_images
from uavlit.io.text import read_text


class CsvReader:
    def __init__(self, table: str = "boxes.csv") -> None:
        self.table = table

    def read(self, files: Files) -> dict[str, Labels]:
        table = files.root / self.table
        rows = csv.DictReader(read_text(table).splitlines())
        if missing := {"image", "class", "x", "y", "w", "h"} - set(rows.fieldnames or ()):
            raise UserError(f"{table} needs the columns {', '.join(sorted(missing))}.")
        by_image = defaultdict(list)
        for row in rows:
            by_image[row["image"]].append((rows.line_num, row))

        labels = Labels(files.root)
        for name, image in zip(by_image, find_images(files, table, list(by_image)), strict=True):
            labels.add_frame(image, table)
            for line, row in by_image[name]:
                if not row["class"] and not row["x"]:  # an image with no objects
                    continue
                try:
                    x, y, w, h = (float(row[key]) for key in "xywh")
                except (TypeError, ValueError):
                    labels.reject_frame("x, y, w and h must be numbers", line)
                else:
                    labels.add_box((x, y, x + w, y + h), row["class"], line)
        return {"all": labels}
