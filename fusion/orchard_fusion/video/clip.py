"""Reads a video file frame by frame, upright and reduced."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from orchard_core.errors import InputError
from orchard_fusion.arrays import Bytes
from orchard_fusion.video.hdr import HLG_TRANSFER, hlg_to_srgb

SHORT_SIDE_PX = 360
LONG_SIDE_PX = 1280
MAX_FRAME_PIXELS = 8192 * 4608
MAX_DURATION_S = 3600
DECODED_AHEAD = 8  # FFmpeg's threads go on with this many frames while one is examined.
ENDING_SLACK_S = 0.5
TEXT_CODECS = ("ansi", "bintext", "idf", "xbin")  # FFmpeg would draw a text file as a film.


class Frame(NamedTuple):
    time_s: float
    picture: Bytes


class Clip:
    """An open video. Whatever is wrong with it, now or later, is an InputError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with ExitStack() as stack:
            try:
                self._container = av.open(
                    stack.enter_context(path.open("rb")),
                    mode="r",
                    # No protocol is allowed, so a playlist can't lead to other files or hosts.
                    container_options={"protocol_whitelist": "none"},
                    options={"max_pixels": str(MAX_FRAME_PIXELS)},
                )
            except (av.FFmpegError, OSError) as error:
                raise self._unreadable() from error
            stack.enter_context(self._container)
            self._stream = self._choose_stream()
            self._close = stack.pop_all().close
        tags = self._container.metadata  # FFmpeg joins a repeated tag's values with ";".
        self.tags = {name.lower(): text.partition(";")[0] for name, text in tags.items()}
        self._frames = self._decode()
        self._to_grey, self._to_colour = VideoReformatter(), VideoReformatter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._close()

    def sharpest_within(self, span_s: float) -> Frame | None:
        """The sharpest frame of the next `span_s` seconds; None at the end."""
        best, best_detail, until_s = None, -1.0, None
        for time_s, frame in self._frames:
            if until_s is None:
                until_s = time_s + span_s - 1.5 * self._frame_s
            if (detail := self._detail(frame)) > best_detail:
                best, best_detail = (time_s, frame), detail
            if time_s > until_s:
                break
        return Frame(best[0], self._upright(best[1])) if best else None

    @property
    def _frame_s(self) -> float:
        return 1 / float(self._stream.average_rate or self._stream.guessed_rate or 30)

    def _choose_stream(self) -> av.VideoStream:
        streams = [
            stream
            for stream in self._container.streams.video
            if not stream.disposition & av.stream.Disposition.attached_pic
        ]
        if not streams and self._container.streams.audio:
            raise InputError(f"{self.path} holds only sound, and no video.")
        if not streams or not streams[0].codec_context or streams[0].name in TEXT_CODECS:
            raise self._unreadable()
        stream, decoder = streams[0], streams[0].codec_context
        if decoder.width * decoder.height > MAX_FRAME_PIXELS:
            raise InputError(f"{self.path} has frames larger than 8K. Film at a lower resolution.")
        if (self._container.duration or 0) > MAX_DURATION_S * av.time_base:
            raise InputError(f"{self.path} is over an hour long. Split it into shorter clips.")
        decoder.thread_type, decoder.thread_count = "AUTO", DECODED_AHEAD
        decoder.options["max_pixels"] = str(MAX_FRAME_PIXELS)
        return stream

    def _decode(self) -> Iterator[tuple[float, av.VideoFrame]]:
        start_s = (self._container.start_time or 0) / av.time_base
        time_s, read_s = -self._frame_s, 0.0
        try:
            for packet in self._container.demux():
                if packet.pts is not None and packet.time_base:
                    end = packet.pts + (packet.duration or 0)
                    read_s = max(read_s, float(end * packet.time_base))
                if packet.stream is not self._stream:
                    continue
                if packet.is_corrupt:
                    raise self._cut_off(time_s)
                for frame in self._stream.decode(packet):
                    stated_s = -np.inf if frame.time is None else frame.time - start_s
                    time_s = stated_s if stated_s > time_s else time_s + self._frame_s
                    yield time_s, frame
        except (av.FFmpegError, OSError) as error:
            raise self._cut_off(time_s) from error
        promised_s = (self._container.duration or 0) / av.time_base
        if time_s < 0 or max(read_s, time_s) < promised_s - ENDING_SLACK_S - self._frame_s:
            raise self._cut_off(time_s)

    def _unreadable(self) -> InputError:
        return InputError(
            f"{self.path} is no photo or video that can be read, or it is cut off. "
            "Copy it from the camera again."
        )

    def _cut_off(self, time_s: float) -> InputError:
        if time_s < 0:
            return self._unreadable()
        return InputError(
            f"{self.path} is cut off or damaged after {time_s:.1f} s. "
            "Copy it from the camera again."
        )

    def _detail(self, frame: av.VideoFrame) -> float:
        grey = self._to_grey.reformat(frame, 320, 240, "gray", interpolation="POINT", threads=1)
        return cv2.norm(cv2.Laplacian(grey.to_ndarray()[30:-30, 40:-40], cv2.CV_16S))

    def _upright(self, frame: av.VideoFrame) -> Bytes:
        width = frame.width * float(self._stream.sample_aspect_ratio or 1)
        size = reduced_size(width, frame.height)
        colour = self._to_colour.reformat(frame, *size, "rgb24", interpolation="AREA", threads=1)
        picture = np.ascontiguousarray(np.rot90(colour.to_ndarray(), round(frame.rotation / 90)))
        return hlg_to_srgb(picture) if frame.color_trc == HLG_TRANSFER else picture


def reduced_size(width: float, height: float) -> tuple[int, int]:
    scale = min(1, SHORT_SIDE_PX / min(width, height), LONG_SIDE_PX / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))
