"""Video is read to its end, and what was not read is said."""

import json
import signal
import socket
import threading
import time

import av
import numpy as np
import pytest
from support import command, picture, save, start, write_video

import uavlit
from uavlit.io import video
from uavlit.io.video import Video


def flight(count=40):
    noise = np.random.default_rng(0).integers(0, 12, (count, 64, 96, 3), np.uint8)
    return [
        np.maximum(picture(0, boxes=[(2 * number, 20, 2 * number + 10, 30)]), noise[number]) for number in range(count)
    ]


def place_of_square(pixels):
    return int(np.flatnonzero(pixels[25].min(1) > 200)[0]) // 2


FORMATS = [("a.mp4", "libx264"), ("a.mp4", "mpeg4"), ("a.mkv", "libx264"), ("a.avi", "mjpeg"), ("a.ts", "libx264")]


@pytest.mark.parametrize(("name", "codec"), FORMATS)
def test_damage_is_passed_over_and_reported(tmp_path, name, codec):
    file = write_video(tmp_path / name, flight(), codec=codec, **({"qp": "8"} if codec == "libx264" else {}))
    with Video(str(file)) as whole:
        assert ([frame.number for frame in whole.frames()], whole.damage) == (list(range(40)), None)
    content = file.read_bytes()
    start, length = len(content) // 2, len(content) // 10
    file.write_bytes(content[:start] + bytes(length) + content[start + length :])
    with Video(str(file)) as damaged:
        *_, last = damaged.frames()
        assert place_of_square(last.pixels) == 39
        assert last.seconds == pytest.approx(3.9) or name == "a.avi"  # whose frames have no time of their own
        assert "damaged" in damaged.damage


@pytest.mark.parametrize(("name", "codec"), FORMATS[:4])
def test_a_file_that_is_cut_short_is_reported_with_what_is_missing(tmp_path, name, codec):
    file = write_video(tmp_path / name, flight(), codec=codec)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    with Video(str(file)) as cut:
        read = len(list(cut.frames()))
        missing = int(cut.damage.partition(" of its 40 frames")[0].split()[-1])
    assert 10 < read < 30
    assert missing == pytest.approx(40 - read, abs=2)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_frames_are_exact_at_a_variable_rate(tmp_path, name):
    times = [*range(0, 400, 20), *range(400, 6400, 300)]
    with Video(str(write_video(tmp_path / name, flight(), times))) as file:
        order = np.random.default_rng(0).permutation(40).tolist()
        assert [place_of_square(file.frame(number)) for number in order] == order
    with Video(str(tmp_path / name)) as file:
        assert [round(1000 * frame.seconds) for frame in file.frames()] == times
        assert file.damage is None


def test_predict_goes_past_a_lost_frame_keeps_the_numbers_and_exits_with_a_message(trained, tmp_path):
    file = write_video(tmp_path / "clip.mp4", flight(), codec="mjpeg")
    with av.open(str(file)) as container:
        packet = list(container.demux())[10]
        start, size = packet.pos, packet.size
    content = file.read_bytes()
    file.write_bytes(content[:start] + bytes(size) + content[start + size :])
    (tmp_path / "unreadable.mov").write_bytes(b"no video")
    save(tmp_path / "photo.png", flight()[5])
    out = tmp_path / "out/found.jsonl"
    code, _, message = command(
        "predict", "--ckpt", trained / "last.ckpt", "--source", tmp_path, "--out", out, "--conf", 0.01
    )
    rows = [json.loads(line) for line in out.read_text().splitlines()]
    assert (code, "1 of its 40 frames could not be read" in message, "unreadable.mov" in message) == (2, True, True)
    assert {row.get("frame", "photo") for row in rows} == {"photo", *range(40)} - {10}
    with pytest.raises(uavlit.IncompleteError) as raised:
        uavlit.predict(trained / "last.ckpt", file, conf=0.01)
    assert raised.value.results == [row for row in rows if "frame" in row]


def serve(server, *parts, then_stall=False):
    """Sends each part to one connection, and then stops listening."""

    def send():
        with server:
            for part in parts:
                with server.accept()[0] as peer:
                    peer.sendall(part)
                    time.sleep(60 * then_stall)

    address = f"tcp://pilot:secret@127.0.0.1:{server.getsockname()[1]}"
    threading.Thread(target=send, daemon=True).start()
    return address


def listening():
    return socket.create_server(("127.0.0.1", 0))


def test_a_lost_stream_is_joined_again_and_its_log_is_only_ever_added_to(trained, tmp_path):
    part, out = write_video(tmp_path / "part.ts", flight(10)).read_bytes(), tmp_path / "log.jsonl"
    words = ["predict", "--ckpt", trained / "last.ckpt", "--out", out, "--conf", 0.01, "--draw", tmp_path / "drawn"]
    code, _, message = command(*words, "--source", serve(listening(), part, part), "--reconnect", 1.5)
    first = out.read_text()
    assert {json.loads(line)["frame"] for line in first.splitlines()} == set(range(20))
    assert (code, "was lost after 20 frames" in message) == (2, True)

    _, _, again = command(*words, "--source", serve(listening(), part), "--reconnect", 0)
    assert out.read_text().startswith(first)
    assert len(out.read_text()) > len(first)
    assert sorted(path.name for path in (tmp_path / "drawn").glob("*.mp4")) == ["stream-2.mp4", "stream.mp4"]
    assert "a live stream" in command(*words, "--source", tmp_path / "part.ts")[2]
    unreachable = command(*words, "--source", serve(listening(), b"no video") + "?key=secret")[2]
    assert "Cannot open" in unreachable
    written = "".join(path.read_text() for path in tmp_path.rglob("*.jsonl"))
    assert "secret" not in message + again + unreachable + written


def test_a_stalled_stream_is_not_taken_for_a_finished_one(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(video, "TIMEOUT_SECONDS", 0.5)
    address = serve(listening(), write_video(tmp_path / "part.ts", flight() * 2).read_bytes(), then_stall=True)
    with pytest.raises(uavlit.IncompleteError, match="was lost"):
        uavlit.predict(trained / "last.ckpt", address, tmp_path / "found.json", conf=0.01, reconnect=0)
    assert len({row["frame"] for row in json.loads((tmp_path / "found.json").read_text())}) > 70


def test_drawn_video_is_h264_and_whole_after_sigterm(trained, tmp_path):
    address = serve(listening(), write_video(tmp_path / "part.ts", flight() * 2).read_bytes(), then_stall=True)
    out, drawn = tmp_path / "found.json", tmp_path / "drawn/stream.mp4"
    process = start(
        "predict", "--ckpt", trained / "last.ckpt", "--source", address, "--out", out, "--draw", drawn.parent
    )
    while process.poll() is None and not (drawn.exists() and drawn.stat().st_size > 3000):
        time.sleep(0.05)
    process.send_signal(signal.SIGTERM)
    assert (process.communicate(timeout=30)[1], process.returncode) == ("", 143)
    with av.open(str(drawn)) as file:
        stream = file.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
        assert len(list(file.decode(stream))) == stream.frames > 10
    assert json.loads(out.read_text())


def test_a_source_that_gives_its_clocks_rate_and_odd_sides_can_be_drawn(trained, tmp_path):
    file = write_video(tmp_path / "odd.mkv", [picture(0, (95, 63))] * 3, [0, 1, 900], codec="mjpeg")
    uavlit.predict(trained / "last.ckpt", file, draw=tmp_path / "drawn")
    with Video(str(tmp_path / "drawn/odd.mp4")) as drawn:
        assert [(frame.seconds, frame.pixels.shape) for frame in drawn.frames()] == [
            (seconds, (64, 96, 3)) for seconds in (0, 0.001, 0.9)
        ]
