"""From a log's corrections to a bundle that has learnt them, and is no worse."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from teascout.bundle.files import CARD, EXAMPLES, PROTOTYPES, TAUGHT, Bundle
from teascout.bundle.manifest import Manifest
from teascout.bundle.memory import MEMORY
from teascout.core.class_names import label_key
from teascout.core.errors import BundleError, TeascoutError
from teascout.core.progress import logger
from teascout.core.results import DAMAGED, HEALTHY
from teascout.inference.scout import Scout
from teascout.learning.check import HeldOut, trials
from teascout.learning.corrections import OVERRULED, changes_to, new_examples
from teascout.learning.examples import Examples
from teascout.learning.fitting import Fitter, forest_classes
from teascout.log.schema import NOT_A_LEAF

_SUFFIX = "-learnt"
_CARD_HEADING = b"\n## Learnt from corrections\n"
_LEAST_FALSE_ALARMS = 0.02  # for a new class: a few examples promise no less


@dataclass(eq=False)
class Learnt:
    """`bundle` is None where nothing changes."""

    start: Bundle
    examples: Examples  # all that were tried
    untaught: int
    bundle: Bundle | None = None
    taught: int = 0  # new leaves in `bundle`
    without_picture: int = 0
    trials: list[HeldOut] = field(default_factory=list)  # of `bundle`, or of the last attempt
    refused: dict[str, list[HeldOut]] = field(default_factory=dict)  # by label: what it harmed


def learn(start: Bundle, data_dir: Path) -> Learnt:
    """A class whose new examples do harm is left out, so that it does not hold back the others."""
    _check_can_learn(start)
    changes = changes_to(start, data_dir)
    if not (changes.reviewed or changes.untaught):
        raise TeascoutError("no leaf has been reviewed yet, so there is nothing to learn from")
    new = new_examples(changes, Scout(start, lanes=None)) if changes.waiting else Examples.none()
    learnt = Learnt(start, Examples.joined(changes.kept, new), changes.untaught)
    learnt.without_picture = len(changes.waiting) - len(new.firsts)
    while len(new):
        logger.info(f"checking {len(new.firsts):,} new examples")
        fitter = _fitter(start, Examples.joined(changes.kept, new))
        learnt.trials = trials(fitter, np.arange(len(fitter.examples)) >= len(changes.kept))
        if not (failed := [trial for trial in learnt.trials if trial.fails]):
            learnt.taught = len(new.firsts)
            learnt.bundle = _taught(start, fitter, learnt.trials, changes.overruled)
            return learnt
        worst = _most_to_blame(failed, np.unique(new.labels).tolist(), fitter.manifest)
        failed = [trial for trial in failed if not trial.unproven or trial.label == worst]
        learnt.refused[worst], new = failed, new[new.labels != worst]
    if changes.untaught and len(changes.kept):
        learnt.bundle = _taught(start, _fitter(start, changes.kept), [], changes.overruled)
    elif changes.untaught:
        learnt.bundle = _untaught(start)
    return learnt


def _most_to_blame(failed: list[HeldOut], labels: list[str], manifest: Manifest) -> str:
    drawn = np.sum([trial.blame for trial in failed], 0)
    blame = dict(zip((*manifest.classes, NOT_A_LEAF), drawn, strict=True))
    unproven = {trial.label for trial in failed if trial.unproven}
    return max(labels, key=lambda label: (label in unproven, blame[label]))


def _check_can_learn(bundle: Bundle) -> None:
    manifest = bundle.manifest
    named = any(detector.head.names_classes for detector in manifest.detectors)
    if named or not (manifest.trunk and {MEMORY, PROTOTYPES} <= {*bundle.contents}):
        raise BundleError(
            f"the model {bundle.id} cannot learn here, since it is not built as the starter is; "
            "roll back to the starter, or train a new model on a workstation"
        )


def _fitter(start: Bundle, examples: Examples) -> Fitter:
    return Fitter(start, _manifest_for(start, examples), examples)


def _manifest_for(start: Bundle, examples: Examples) -> Manifest:
    """With the examples' classes, and without those that only earlier examples gave it."""
    manifest, labels = start.manifest, examples.labels.tolist()
    gone = {*Examples.of(start).labels.tolist()} - {*labels, *forest_classes(start)}
    classes = [
        c for c in dict.fromkeys([*manifest.classes, *labels]) if c not in gone | {NOT_A_LEAF}
    ]
    roles = {
        role: next((c for c in classes if c == own or label_key(c) == role), None)
        for role, own in ((HEALTHY, manifest.healthy), (DAMAGED, manifest.damaged))
    }
    rates = {name: rate for name, rate in manifest.false_alarm_rates.items() if name in classes}
    return manifest.model_copy(update={"classes": (*classes,), "false_alarm_rates": rates, **roles})


def _taught(start: Bundle, fitter: Fitter, checked: list[HeldOut], overruled: set[str]) -> Bundle:
    manifest = fitter.manifest
    rates = dict(manifest.false_alarm_rates)
    # The estate's own healthy leaves may show that the lessons flag more than that.
    clean = [trial for trial in checked if trial.label == manifest.healthy]
    added = [round(float(t.reversed[1].mean() - t.reversed[0].mean()), 4) for t in clean]
    cautious = max(_LEAST_FALSE_ALARMS, manifest.false_alarm_rate or 0, *added)
    rates |= {c: cautious for c in manifest.classes if c not in (*start.manifest.classes, HEALTHY)}
    name = manifest.name.removesuffix(_SUFFIX) + _SUFFIX
    files = fitter.files() | {OVERRULED: "\n".join(sorted(overruled)).encode()}
    counts = Counter(fitter.examples.labels[fitter.examples.firsts].tolist())
    listed = "".join(f"- {label}: {count:,} examples\n" for label, count in counts.items())
    files[CARD] = _plain_card(start) + _CARD_HEADING + f"\nIt also knows:\n\n{listed}".encode()
    changed = manifest.model_copy(update={"name": name, "false_alarm_rates": rates})
    return Bundle.of(changed, {**start.contents, **files})


def _untaught(start: Bundle) -> Bundle:
    """As it was before it learnt anything."""
    manifest = _manifest_for(start, Examples.none())
    own = {n: c for n, c in start.contents.items() if n not in (TAUGHT, EXAMPLES, OVERRULED)}
    plain = Bundle.of(manifest, own | {CARD: _plain_card(start)})
    return plain.with_manifest(name=manifest.name.removesuffix(_SUFFIX))


def _plain_card(bundle: Bundle) -> bytes:
    return bundle.contents.get(CARD, b"").partition(_CARD_HEADING)[0]
