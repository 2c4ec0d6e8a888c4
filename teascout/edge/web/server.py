"""Listening, and telling the user where."""

import errno
import getpass
import logging
import os
import shlex
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit

from teascout.bundle.store import check_owner
from teascout.core.data_dir import LOG_FILE
from teascout.core.errors import TeascoutError
from teascout.core.progress import logger
from teascout.edge.config import Config, Web
from teascout.edge.web.access import (
    EVERYWHERE,
    MAX_UPLOAD_BYTES,
    code_text,
    is_loopback,
    page_addresses,
    read_token,
    save_code,
)

_FIXES = {
    errno.EADDRINUSE: "another program has that port; stop it, or choose another port",
    errno.EADDRNOTAVAIL: "this machine has no such address now; is the hotspot up?",
    errno.EACCES: "this user may not have that port; choose one above 1023",
}


def serve(config: Config, show_code: bool = True) -> None:
    """Until Ctrl-C."""
    web = config.web or Web.model_construct()
    with _listen(web) as listener:
        # Only now, so that a port in use is told at once, and trying again is cheap.
        from waitress.server import create_server

        from teascout.edge.web.app import create_app

        _begin_log(config.data_dir)
        host, port = listener.getsockname()[:2]
        token = None if is_loopback(host) else read_token(config.data_dir)
        logging.getLogger("waitress.queue").disabled = True  # a page of pictures always queues
        server = create_server(
            create_app(config, token),
            sockets=[listener],
            threads=8,
            max_request_body_size=MAX_UPLOAD_BYTES + 1,
            channel_timeout=30,
            cleanup_interval=10,
            asyncore_use_poll=True,
            ident="teascout",
        )
        for address in page_addresses(host, port):
            if token is None:
                logger.info(f"The page is at {address}")
            elif show_code:
                logger.info(code_text(address, token))
            else:
                command = _code_command(config.data_dir, address)
                logger.info(f"The page is at {address}. This shows its QR code:\n  {command}")
        server.run()


def write_code(config: Config, path: Path) -> None:
    """Save and show the QR code that opens the page. Nothing is served."""
    web = config.web or Web.model_construct()
    if not config.data_dir.is_dir():
        raise TeascoutError(
            f"{config.data_dir} is not a folder; give the --data-dir of a run, scan or merge"
        )
    if is_loopback(web.host) or web.host in EVERYWHERE or not web.port:
        raise TeascoutError(
            "a code needs the address and port that the phone will use, such as --host 10.42.0.1"
        )
    (address,), token = page_addresses(web.host, web.port), read_token(config.data_dir)
    save_code(address, token, path)
    logger.info(f"{code_text(address, token)}\nWrote {path}")


def _code_command(data_dir: Path, address: str) -> str:
    """Whole, so that it works in any folder and on any PATH."""
    data_dir, parts = data_dir.resolve(), urlsplit(address)
    words = [sys.executable, "-m", "teascout", "serve", "--data-dir", data_dir]
    words += ["--host", parts.hostname, "--port", parts.port, "--code", data_dir / "web-code.png"]
    if "JOURNAL_STREAM" in os.environ:  # whoever reads the journal is not the service's user
        words = ["sudo", "-u", getpass.getuser(), *words]
    return shlex.join(map(str, words))


def _begin_log(data_dir: Path) -> None:
    """A walk can be the first thing that a machine logs."""
    from teascout.log.writer import LogWriter

    if not (data_dir / LOG_FILE).exists():
        check_owner(data_dir)
        with LogWriter(data_dir, guest=True):
            logger.info(f"{data_dir} held no log, so a new one is begun there")


def _listen(web: Web) -> socket.socket:
    family = socket.AF_INET6 if ":" in web.host else socket.AF_INET
    try:
        return socket.create_server((web.host, web.port), family=family)
    except OSError as error:
        fix = _FIXES.get(error.errno or 0, "check that the host is an address of this machine")
        raise TeascoutError(f"cannot serve on {web.host}, port {web.port}: {fix}") from None
