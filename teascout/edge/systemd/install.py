"""Installing the unit, its user and its config."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from teascout.core.errors import TeascoutError
from teascout.core.files import write_atomically
from teascout.core.settings import read_toml
from teascout.edge.config import EXAMPLES, Config
from teascout.edge.positions import open_positions
from teascout.edge.sources import open_source

UNIT = Path(__file__).with_name("teascout.service")
_SUSPEND_SOCKET = UNIT.with_name("teascout-suspend.socket")
_SUSPEND_UNIT = UNIT.with_name("teascout-suspend@.service")
_SUSPEND_HELPER = UNIT.with_name("teascout-suspend")
CONFIG = Path("/etc/teascout/teascout.toml")
_USER = "teascout"
_SYSUSERS = f"""\
u {_USER} - "teascout leaf monitor" /var/lib/teascout
m {_USER} video
m {_USER} render
m {_USER} dialout
"""


class ServiceError(TeascoutError):
    """The service cannot be installed."""


def install(config_file: Path | None, root: Path = Path("/")) -> bool:
    """Safe to repeat. Under another `root` it is enabled only; returns whether it was started."""
    root = root.resolve()
    installed, is_this_system = _under(root, CONFIG), root == Path("/")
    if os.geteuid():
        raise ServiceError("installing the service needs root; run this with sudo")
    if not (shutil.which("systemctl") and shutil.which("systemd-sysusers")):
        raise ServiceError("this machine has no systemd; start `teascout run` in another way")
    if config_file is None and not installed.exists():
        raise ServiceError(f"give --config FILE; there are examples to copy in {EXAMPLES}")
    config_file = config_file or installed
    config = _checked(config_file)
    drop_in = _drop_in(config)

    uid, gid = _create_user(root)
    if is_this_system:
        _check_that_user_can_start(uid, gid)
    if "data_dir" in config.model_fields_set:
        _create_data_dir(_under(root, config.data_dir), uid, gid)
    _copy_config(config_file, installed, gid)
    units = root / "etc/systemd/system"
    for unit in (UNIT, _SUSPEND_SOCKET, _SUSPEND_UNIT):
        write_atomically(units / unit.name, unit.read_bytes())
    helper = root / "usr/local/libexec" / _SUSPEND_HELPER.name
    write_atomically(helper, _SUSPEND_HELPER.read_bytes())
    write_atomically(units / f"{UNIT.name}.d/install.conf", drop_in.encode())
    _run("systemctl", f"--root={root}", "enable", UNIT.name)
    may_suspend = "enable" if config.schedule.suspend_command else "disable"
    _run("systemctl", f"--root={root}", may_suspend, _SUSPEND_SOCKET.name)
    if not (is_this_system and Path("/run/systemd/system").is_dir()):
        return False
    _run("systemctl", "daemon-reload")
    _run("systemctl", may_suspend, "--now", _SUSPEND_SOCKET.name)
    _run("systemctl", "restart", "--no-block", UNIT.name)  # readiness waits for the engines
    return True


def _checked(file: Path) -> Config:
    """A mistake is told now, to someone who is there, not later to the journal."""
    config = read_toml(file, Config)
    if not config.cameras:
        raise ServiceError(f"{file} has no [[camera]]")
    # The file moves to /etc, where a relative path or ~ would mean something else.
    tables = filter(None, (config, config.web, config.alerts))
    written = [path for table in tables for path in table.paths().values()]
    commands = config.schedule.suspend_command, config.alerts.command if config.alerts else ()
    programs = [words[0] for words in commands if words and "/" in words[0]]
    specs = [camera.source.partition(":") for camera in config.cameras]
    watched = [folder.strip() for kind, _, folder in specs if kind.lower() == "watch"]
    for path in map(str, [*written, *watched, *programs]):
        if not path.startswith("/"):
            raise ServiceError(f"{file}: a service needs the whole path of '{path}', from /")
    for camera in config.cameras:
        if not (source := open_source(camera.source)).live:
            raise ServiceError(f"{file}: {source.name} ends; a service takes a camera or watch:DIR")
        if camera.position is not None:
            open_positions(camera.position).close()
    return config


def _drop_in(config: Config) -> str:
    lines = [
        "# Rewritten by `teascout service install`. Put your changes in `systemctl edit teascout`.",
        "[Service]",
        "ExecStart=",
        f"ExecStart={_quoted(sys.executable)} -I -m teascout run --config {CONFIG}",
    ]
    if "data_dir" in config.model_fields_set:
        folder = _quoted(str(config.data_dir))
        lines += [f"ReadWritePaths={folder}", "[Unit]", f"RequiresMountsFor={folder}"]
    return "\n".join(lines) + "\n"


def _quoted(path: str) -> str:
    if not path.isprintable() or set(path) & set("\"'\\$"):
        raise ServiceError(f"a unit cannot name {path!r}; use a path without quotes, \\ or $")
    return '"{}"'.format(path.replace("%", "%%"))


def _create_user(root: Path) -> tuple[int, int]:
    write_atomically(root / "etc/sysusers.d/teascout.conf", _SYSUSERS.encode())
    _run("systemd-sysusers", f"--root={root}", "teascout.conf")
    for line in (root / "etc/passwd").read_text().splitlines():
        if line.startswith(f"{_USER}:"):
            return int(line.split(":")[2]), int(line.split(":")[3])
    raise ServiceError(f"systemd-sysusers did not create the user {_USER}")


def _check_that_user_can_start(uid: int, gid: int) -> None:
    as_service: dict[str, Any] = {"user": uid, "group": gid, "extra_groups": [], "cwd": "/"}
    try:
        _run(sys.executable, "-I", "-c", "import teascout.edge.config", **as_service)
    except (ServiceError, OSError):
        raise ServiceError(
            f"the user {_USER} cannot run teascout from {sys.prefix}; install it, and the Python "
            "that it uses, outside any home folder, such as in /opt/teascout"
        ) from None


def _create_data_dir(folder: Path, uid: int, gid: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if folder.stat().st_uid == uid:
        return
    if any(folder.iterdir()):  # taking over a folder such as /srv would harm its other users
        raise ServiceError(f"{folder} is in use; name a new folder, or `chown -R {_USER}:` it")
    os.chown(folder, uid, gid)


def _copy_config(source: Path, target: Path, gid: int) -> None:
    """Only root and the service may read it, since it may hold passwords."""
    target.parent.mkdir(exist_ok=True)
    os.chown(target.parent, 0, gid)
    target.parent.chmod(0o750)
    content = source.read_bytes()
    if target.exists() and target.read_bytes() != content:
        target.replace(target.with_suffix(".toml.old"))
    write_atomically(target, content)
    os.chown(target, 0, gid)
    target.chmod(0o640)


def _under(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")


def _run(*command: str, **options: Any) -> None:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise ServiceError(f"{command[0]} failed: {' '.join(done.stderr.split())}")
