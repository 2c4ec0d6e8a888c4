"""Which device this is. The answer comes from the hardware, so a cloned disk gets another."""

import hashlib
import platform
import sqlite3
from pathlib import Path


def device_id(root: Path = Path("/")) -> str:
    """Twelve hex digits, from the board's serial number, else its built-in network addresses."""
    marks = (
        _text(root / "proc/device-tree/serial-number").strip("0")
        or _built_in_addresses(root)
        or _text(root / "etc/machine-id") + platform.node()
    )
    return hashlib.sha256(f"teascout {marks}".encode()).hexdigest()[:12]


def stored_name(db: sqlite3.Connection) -> str | None:
    """The name that the unit was last given. It belongs to the data directory."""
    row = db.execute("SELECT value FROM state WHERE name = 'name'").fetchone()
    return row and row[0]


def default_name(device: str) -> str:
    """Units that were cloned from one card share a host name."""
    return f"{platform.node()}-{device[:4]}"


def _built_in_addresses(root: Path) -> str:
    """A dongle comes and goes, and virtual or randomised addresses change: none of them counts."""
    return " ".join(
        sorted(
            _text(card / "address")
            for card in root.glob("sys/class/net/*")
            if (card / "device").exists()
            and not any(part.startswith("usb") for part in (card / "device").resolve().parts)
            and _text(card / "addr_assign_type") == "0"
        )
    )


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip("\0 \n")
    except OSError:
        return ""
