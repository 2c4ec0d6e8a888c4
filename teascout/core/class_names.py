"""When two spellings name one class, which names no class may have, and how people read them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from teascout.core.text import bare

# Labels that are no class: a blemish too slight to judge, a leaf not looked at, and no leaf.
MINOR, UNJUDGED, NOT_LEAF = NO_CLASS = ("minor", "unjudged", "not_leaf")

_SIGNS = {
    "leaf_spot": "Round spots, pale specks or dead brown patches, mostly on mature leaves.",
    "leaf_rust": "Round spots, pale specks or dead brown patches, mostly on mature leaves.",
    "red_spider": "Mature leaves turn rusty or bronze on top, first along the midrib.",
    "mosquito_bug": "Many small, round, brown or black feeding marks on young leaves and shoots.",
    "blister_blight": "Pale, sunken spots on top of young leaves, with white blisters beneath.",
    "brown_blight": "Large brown patches with rings, often spreading from the edge of a leaf.",
    "damaged": "Torn, chewed, scorched, or sick with something that the model cannot name.",
    "unfamiliar": "Like no tea leaf that the model knows: another plant, or a new disease.",
    "ambiguous": "The model cannot tell whether the leaf is damaged.",
    "unreadable": "Too small, blurred, dark or glaring to judge.",
}


@lru_cache(maxsize=1024)  # asked once a leaf
def label_key(label: str) -> str:
    """What `Red spider` and `red_spider` have in common."""
    return re.sub(r"[\s_-]+", "", bare(label))


def spelt_as(label: str, known: Iterable[str]) -> str:
    """Keyboards and labelling tools add capitals and spaces, which must not split a class."""
    alike = [name for name in known if label_key(name) == label_key(label)]
    return label if label in alike or not alike else alike[0]


def display_name(label: str) -> str:
    """`Red spider` for `red_spider`. Capitals that an estate wrote, as in `TMB`, stay."""
    words = label.replace("_", " ").strip() or label
    return words[:1].upper() + words[1:]


def signs(label: str) -> str:
    """A sentence on what a trouble looks like; empty where only the estate knows."""
    return _SIGNS.get(spelt_as(label, _SIGNS), "")
