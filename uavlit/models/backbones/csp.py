"""YOLOv5's backbone."""

from collections.abc import Sequence

from torch import Tensor, nn

from uavlit.models.blocks import C3, Conv, PyramidPooling, Stem, repeats, widths

_UNSCALED_REPEATS = {4: 3, 8: 6, 16: 9, 32: 3, 64: 3}


class CspBackbone(nn.Module):
    """It ends at the coarsest stride. Its layers have the numbers that YOLOv5 gives them."""

    def __init__(self, size: str, strides: Sequence[int]) -> None:
        super().__init__()
        width = widths(size, strides[-1])
        layers: list[nn.Module] = [Stem(width[2])]
        last_layer_at = {}
        for stride, unscaled in _UNSCALED_REPEATS.items():
            if stride <= strides[-1]:
                layers.append(Conv(width[stride // 2], width[stride], 3, 2))
                layers.append(C3(width[stride], width[stride], repeats(size, unscaled), residual=True))
                if stride == strides[-1]:
                    layers.append(PyramidPooling(width[stride]))
                last_layer_at[stride] = len(layers) - 1
        self.layers = nn.ModuleList(layers)
        self.channels = [width[stride] for stride in strides]
        self._outputs = [last_layer_at[stride] for stride in strides]

    def forward(self, features: Tensor) -> list[Tensor]:
        maps = []
        for number, layer in enumerate(self.layers):
            features = layer(features)
            if number in self._outputs:
                maps.append(features)
        return maps
