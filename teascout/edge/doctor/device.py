"""Checks of what a survey uses: the model, cameras, clock and disk."""

import os
import shutil
import time
from pathlib import Path

from teascout.core.results import Flaw
from teascout.edge.config import Config
from teascout.edge.doctor.findings import Finding

CAMERA_WAIT_S = 15.0

_CAMERA_FIX = (
    "check its cable and address, that this user is in the video group, and that "
    "no other program holds it (sudo systemctl stop teascout)"
)
_CSI_FIX = "; on a new kit, enable it with sudo /opt/nvidia/jetson-io/jetson-io.py"


def check_model(config: Config) -> Finding:
    from teascout.bundle.store import resolve_model
    from teascout.inference.scout import Scout

    scout = Scout(resolve_model(config.model, config.data_dir), config.backend, config.precision)
    found = f"{scout.bundle.id} on {scout.choice}"
    if scout.choice.notes:
        fix = "mend any failure above; if there is none, report this with `teascout bench`'s JSON"
        return Finding("warning", f"{found}: {'; '.join(scout.choice.notes)}", fix)
    return Finding("ok", found)


def check_camera(spec: str) -> Finding:
    from teascout.edge.sources import LiveSource, open_source
    from teascout.inference.quality import flaw

    source = open_source(spec)
    if not isinstance(source, LiveSource):
        return Finding("ok", f"{source.name} is a source of files")
    with source:
        deadline_s = time.monotonic() + CAMERA_WAIT_S
        while (frame := source.read(0.1)) is None:
            health = source.health()
            if health.state not in ("connecting", "ok") or time.monotonic() > deadline_s:
                found = f"{source.name}: {health.detail or 'no picture arrived'}"
                is_csi = source.name.startswith("csi:")
                return Finding("failed", found, _CAMERA_FIX + _CSI_FIX * is_csi)
    found = f"{source.name} gives {frame.width} x {frame.height}"
    if fault := Flaw.of(flaw(frame.image_bgr)):
        return Finding(
            "warning", f"{found}, but the picture cannot be judged: {fault}", fault.advice
        )
    return Finding("ok", found)


def check_clock(vouched_for: bool) -> Finding:
    from teascout.log.clock import system_synchronised

    now = time.strftime("%Y-%m-%d %H:%M %Z")
    if system_synchronised():
        return Finding("ok", f"{now}, synchronised")
    if vouched_for:
        return Finding("ok", f"{now}, taken as right because of trust_clock")
    return Finding(
        "warning",
        f"{now}, not synchronised, so times are marked untrusted until a GPS fix gives one",
        "use a GPS receiver or a time server; with a clock battery, set trust_clock = true",
    )


def check_disk(data_dir: Path) -> Finding:
    from teascout.log.crops import floor_bytes

    data_dir = data_dir.absolute()
    nearest = next(folder for folder in (data_dir, *data_dir.parents) if os.path.lexists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        return Finding(
            "failed",
            f"{nearest} is not a folder that this user can write to",
            "run this as the folder's owner, remount a read-only disk, or change --data-dir",
        )
    total, _, free = shutil.disk_usage(nearest)
    found = f"{free / 1e9:.1f} of {total / 1e9:.1f} GB free for {data_dir}"
    if free < floor_bytes(total):
        return Finding("warning", f"{found}, too little to keep pictures", "free some space")
    return Finding("ok", found)
