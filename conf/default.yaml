# The best recipe we know, for a GPU: conf/cpu.yaml with larger windows and batches.
extends: cpu.yaml
data:
  image_size: 320
  batch_size: 32
