"""Changes of colour and texture, by albumentations."""

from collections.abc import Sequence
from typing import Any

from uavlit.config.recipes import ClassSpec
from uavlit.errors import UserError
from uavlit.io.process import environment


def pipeline(steps: Sequence[ClassSpec]) -> Any:
    """An albumentations Compose, if there is any step. Seed it, or forked workers repeat each other's draws."""
    if not steps:
        return None
    with environment({"NO_ALBUMENTATIONS_UPDATE": "1"}):  # or importing it asks PyPI for a newer version
        import albumentations

    transforms = [step.create() for step in steps]
    for step, transform in zip(steps, transforms, strict=True):
        if not isinstance(transform, albumentations.ImageOnlyTransform):
            raise UserError(
                f"data.augment.photometric: {step.class_path} could move objects away from their boxes. Remove it."
            )
    return albumentations.Compose(transforms, strict=True)
