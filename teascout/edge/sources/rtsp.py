"""Network cameras."""

import math
import re
import time
from collections.abc import Generator
from urllib.parse import quote, unquote, urlsplit

import av

from teascout.edge.sources.base import SourceError
from teascout.edge.sources.live import CameraFault, captured
from teascout.edge.sources.passwords import SETTING, public_name
from teascout.media.decoded import Converter, Decoded
from teascout.media.frames import Frame

_CLOCK_DRIFT = 1e-3  # ten times that of a poor crystal


class RtspCamera:
    def __init__(self, url: str) -> None:
        scheme, _, rest = url.partition("://")
        # Some recorders take the password in the path, where an "@" ends no login.
        in_path = SETTING.search(rest, rest.index("/")) if "/" in rest else None
        login, at, _ = rest[: in_path.start() if in_path else None].rpartition("@")
        address = rest.removeprefix(login + at)
        # People paste passwords as they are, with "#", "/" or "@" in them.
        self.url = f"{scheme.lower()}://{quote(unquote(login), safe=':')}{at}{address}"
        try:
            parts = urlsplit(self.url)
            valid = parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            # The address is not repeated: what stands in place of the port may be a password.
            raise SourceError("an RTSP address has the form rtsp://USER:PASSWORD@HOST:554/PATH")
        one_word = re.sub(r"""[\s"'@]""", "_", address)
        self.name = public_name(f"{parts.scheme}://{one_word}")

    def __call__(self, timeout_s: float) -> Generator[Frame, None, None]:
        options = {
            "rtsp_transport": "tcp",  # UDP's lost packets smear the picture into false lesions
            "allowed_media_types": "video",
            "analyzeduration": "500000",  # microseconds
            "fpsprobesize": "0",
        }
        delay, heard_s = Delay(), time.monotonic()
        # Not the exception itself, which its traceback would keep alive with the last pictures.
        silence = f"no picture for {timeout_s:g} s"
        try:
            with av.open(self.url, options=options, timeout=timeout_s) as stream:
                heard_s = time.monotonic()
                if not stream.streams.video:
                    raise CameraFault("lost", "the stream holds no video")
                converter = Converter(stream.streams.video[0].sample_aspect_ratio)
                for frame in stream.decode(video=0):
                    # After a timeout, FFmpeg gives up the frames that it held, as if they were new.
                    if time.monotonic() - heard_s >= timeout_s:
                        raise CameraFault("stalled", silence)
                    if not frame.is_corrupt:
                        heard_s = time.monotonic()
                        yield captured(Decoded(frame, converter), delay.of(frame.time, heard_s))
        except av.error.HTTPUnauthorizedError:
            raise CameraFault("lost", "the camera refuses this user name and password") from None
        except av.FFmpegError as error:  # its full text holds the address
            if time.monotonic() - heard_s >= timeout_s:  # FFmpeg has many names for a timeout
                raise CameraFault("stalled", silence) from None
            raise CameraFault("lost", error.strerror or "the stream failed") from None


class Delay:
    """How much later than the promptest frame so far each frame arrives."""

    def __init__(self) -> None:
        self._offset_s = math.inf
        self._last_s = 0.0

    def of(self, stream_s: float | None, now_s: float) -> float:
        if stream_s is None:
            return 0.0
        drifted_s = self._offset_s + _CLOCK_DRIFT * (now_s - self._last_s)
        self._offset_s, self._last_s = min(now_s - stream_s, drifted_s), now_s
        return now_s - stream_s - self._offset_s
