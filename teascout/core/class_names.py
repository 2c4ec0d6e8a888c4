"""When two spellings name one class."""

import re
from collections.abc import Iterable

from teascout.core.text import folded


def label_key(label: str) -> str:
    """What `Red spider` and `red_spider` have in common."""
    return re.sub(r"[\s_-]+", "", folded(label))


def spelt_as(label: str, known: Iterable[str]) -> str:
    """Keyboards and labelling tools add capitals and spaces, which must not split a class."""
    alike = [name for name in known if label_key(name) == label_key(label)]
    return label if label in alike or not alike else alike[0]
