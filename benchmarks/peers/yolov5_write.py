"""Has the yolov5 package write files as it writes its releases, with its own outputs for one image beside them."""

import sys
from pathlib import Path

import torch
import yolov5
from yolov5.models.yolo import Model

out = Path(sys.argv[1])
torch.manual_seed(0)
images = torch.randint(256, (2, 256, 320, 3), dtype=torch.uint8)
pixels = images.permute(0, 3, 1, 2) / 255
for name in ("yolov5n", "yolov5s", "yolov5m", "hub/yolov5n6", "hub/yolov5s6", "hub/yolov5m6"):
    model = Model(Path(yolov5.__file__).parent / f"models/{name}.yaml")
    # As it is made, a network's output hardly depends on its input, and any mix-up of layers would go unseen.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(module.weight, 0.3, 0.7)
            torch.nn.init.normal_(module.bias, 0, 0.3)
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(pixels)
        file = out / f"{Path(name).name}.pt"
        torch.save({"epoch": -1, "model": model.half(), "ema": None, "optimizer": None}, file)
        torch.save({"images": images, "outputs": model.float().eval()(pixels)[0]}, file.with_suffix(".outputs"))
