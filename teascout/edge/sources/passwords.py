"""Keeping camera passwords and tokens out of names, errors and the log."""

import hashlib
import re
from itertools import groupby

SETTING = re.compile(
    r"""(?:pass\w*|pwd?|secret|token|key|auth)\s*=\s*("(?:\\.|[^"])*"|'[^']*'|\S+)""", re.IGNORECASE
)
# A password may hold any character, "@" and "/" too, so all up to the last "@" goes.
_LOGIN = re.compile(r"://(.*)@", re.DOTALL)
_QUERY = re.compile(r"""://[^\s?]*\?([^\s"]*)""")
# Nothing marks a token in a path, so a path shows only as far as it has cameras' usual words.
_USUAL_WORDS = (
    "av|axis|cam|camera|ch|channel|channels|h|isapi|live|main|media|mpeg|onvif|preview|profile"
    "|realmonitor|row|stream|streaming|sub|track|tracks|unicast|video|amp|sdp|smp"
)
_USUAL_PART = rf"(?:(?:{_USUAL_WORDS})(?:[-_.]?\d{{1,3}}(?!\d))?[-_.]?){{0,4}}|\d{{1,3}}"
_HOST = r"(?:(?<!file)://(?!\S*@)|@)[^\s/@?]+"
_PATH = re.compile(rf"""{_HOST}(?:/(?:{_USUAL_PART})(?![^\s/?"']))*/?([^\s"?]*)""", re.IGNORECASE)
# What may change while the camera stays the same one.
_CREDENTIALS = re.compile(r"(?<=://).*@|(?:pass\w*|pwd?)\s*=[^&_;/\s]*", re.IGNORECASE | re.DOTALL)


def without_passwords(text: str) -> str:
    """`text` less its URLs' logins, queries and unusual paths, and settings such as `user-pw=`."""
    # All are sought in the original, since a password may look like any of the others.
    patterns = SETTING, _LOGIN, _QUERY, _PATH
    matches = [match for pattern in patterns for match in pattern.finditer(text)]
    hidden = {index for match in matches for index in range(*match.span(1))}
    runs = groupby(range(len(text)), hidden.__contains__)
    return "".join("***" if hide else "".join(text[i] for i in run) for hide, run in runs)


def public_name(address: str) -> str:
    """As `without_passwords`, with a mark that tells apart addresses whose difference is hidden."""
    lasting = _CREDENTIALS.sub("", address)
    if without_passwords(lasting) == lasting:
        return without_passwords(address)
    # Too short to give a token away, and slow enough to discourage guessing at one.
    mark = hashlib.pbkdf2_hmac("sha256", lasting.encode(errors="replace"), b"teascout", 10_000, 3)
    return f"{without_passwords(address)}#{mark.hex()}"
