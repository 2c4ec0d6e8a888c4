"""Keeping camera passwords out of names, errors and the log."""

import re
from itertools import groupby

SETTING = re.compile(
    r"""(?:pass\w*|pwd?|secret|token|key)\s*=\s*("(?:\\.|[^"])*"|'[^']*'|\S+)""", re.IGNORECASE
)
# A password may hold any character, "@" and "/" too, so all up to the last "@" goes.
_LOGIN = re.compile(r"://(.*)@", re.DOTALL)
_QUERY = re.compile(r"""://[^\s?]*\?([^\s"]*)""")


def without_passwords(text: str) -> str:
    """`text` with the logins and queries of its URLs, and settings such as `user-pw=`, hidden."""
    # All three are sought in the original, since a password may look like any of the others.
    matches = [match for pattern in (SETTING, _LOGIN, _QUERY) for match in pattern.finditer(text)]
    hidden = {index for match in matches for index in range(*match.span(1))}
    runs = groupby(range(len(text)), hidden.__contains__)
    return "".join("***" if hide else "".join(text[i] for i in run) for hide, run in runs)
