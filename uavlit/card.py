"""What must be known beside a network's weights to use it. It travels in checkpoints and in ONNX files."""

from uavlit.recipes import Section


class ModelCard(Section):
    classes: tuple[str, ...]
    category_ids: tuple[int, ...]  # as the training data numbered the classes
    stride: int  # frames are padded to a multiple of this
    resize_to: int | None = None  # the longer side of the input; None keeps the frame's own resolution
    reach: float | None = None  # the longest side of an object that was taught at its own resolution
    halvings: int = 0  # further passes, each at half the size of the one before, for objects beyond that
    thermal_range: tuple[float, float] | None = None  # the 16-bit counts that become 0 and 255; None: each frame's own
    threshold: float = 0.25  # the score with the best F1 on the validation set

    def with_threshold(self, threshold: float | None) -> "ModelCard":
        return self if threshold is None else self.model_copy(update={"threshold": threshold})
