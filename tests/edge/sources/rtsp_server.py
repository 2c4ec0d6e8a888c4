"""A real RTSP camera on loopback: mediamtx, fed with H.264, behind a password."""

import json
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av

from teascout.edge.sources.simulated import SimOptions, SimulatedCamera

PASSWORD = "s3cr@t#Leaf"
_OTHER_SERVICES = ("rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback")


def free_port(kind=socket.SOCK_STREAM) -> int:
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class RtspServer:
    """`picture` maps seconds to a BGR image. It may be replaced at any time, in any size."""

    def __init__(self, folder: Path, picture=None, fps=10):
        row = SimulatedCamera(SimOptions())
        self.picture = picture or (lambda time_s: row.view_at(time_s).image_bgr)
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"rtsp://scout:{PASSWORD}@{self.address}/row"
        self._fps, self._folder, self._began_s = fps, Path(folder), time.monotonic()
        self._done = threading.Event()
        self._publisher = threading.Thread(target=self._publish, daemon=True)
        users = [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "scout", "pass": PASSWORD, "permissions": [{"action": "read"}]},
        ]
        config = dict.fromkeys(_OTHER_SERVICES, False) | {
            "rtspAddress": self.address,
            "rtspTransports": ["tcp"],
            "authInternalUsers": users,
            "paths": {"row": {}},
        }
        (self._folder / "mediamtx.yml").write_text(json.dumps(config))

    def __enter__(self):
        self.start()
        self._publisher.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self.stop()
        self._publisher.join()

    def start(self):
        with (self._folder / "mediamtx.log").open("a") as log:
            self._server = subprocess.Popen(["mediamtx"], cwd=self._folder, stdout=log, stderr=log)

    def stop(self):
        self._server.kill()
        self._server.wait()

    def freeze(self):
        """Connections stay open and nothing comes."""
        self._server.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._server.send_signal(signal.SIGCONT)

    def _publish(self):
        while not self._done.wait(0.1):
            with suppress(av.FFmpegError):
                self._publish_one_size()

    def _publish_one_size(self):
        image = self.picture(time.monotonic() - self._began_s)
        options = {"rtsp_transport": "tcp", "timeout": "5000000"}
        with av.open(f"rtsp://{self.address}/row", "w", "rtsp", options=options) as output:
            quick = {"preset": "ultrafast", "tune": "zerolatency", "g": str(self._fps), "qp": "20"}
            stream = output.add_stream("libx264", self._fps, options=quick)
            stream.codec_context.height, stream.codec_context.width = size = image.shape[:2]
            stream.codec_context.time_base = Fraction(1, 1000)
            stream.codec_context.thread_count = 1
            output.start_encoding()
            while not self._done.wait(1 / self._fps):
                time_s = time.monotonic() - self._began_s
                image = self.picture(time_s)
                if image.shape[:2] != size:
                    return
                frame = av.VideoFrame.from_ndarray(image, format="bgr24")
                frame.pts, frame.time_base = round(time_s * 1000), Fraction(1, 1000)
                output.mux(stream.encode(frame))
