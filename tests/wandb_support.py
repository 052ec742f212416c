from wandb.proto.wandb_internal_pb2 import Record

BLOCK, HEADER = 32768, 7


def records_of(folder):
    """The records of a run folder's offline W&B files, which are LevelDB logs after a header."""
    for file in sorted(folder.glob("wandb/offline-run-*/*.wandb")):
        content, position, payload = file.read_bytes(), HEADER, b""
        while position + HEADER <= len(content):
            if BLOCK - position % BLOCK < HEADER:
                position += BLOCK - position % BLOCK
                continue
            length, kind = int.from_bytes(content[position + 4 : position + 6], "little"), content[position + 6]
            payload += content[position + HEADER : position + HEADER + length]
            position += HEADER + length
            if kind in (1, 4):  # a whole record, or the last part of one
                yield Record.FromString(payload)
                payload = b""
