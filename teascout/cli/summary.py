"""What `scan` tells a person at its end."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from teascout.core.class_names import display_name
from teascout.core.results import DAMAGED, UNCERTAIN, Doubt, Flaw, Result
from teascout.core.words import counted
from teascout.media.video import is_video
from teascout.survey.section_names import natural_order

if TYPE_CHECKING:
    from teascout.edge.files import FileLogger


class Summary:
    """Counts pictures first, as scouts do. It gives no verdict, which is the report's to give."""

    def __init__(self, healthy: str | None, left_out: Mapping[Path, str]) -> None:
        self.skipped = 0  # files that could not be read, or not to their end
        self._healthy, self._without_gps = healthy, 0
        self._left_out = Counter(left_out.values())  # files, by the reason
        self._tallies: dict[tuple[str, str], _Tally] = defaultdict(_Tally)

    def add(self, result: Result, section: str) -> None:
        tally = self._tallies[section, "video frame" if is_video(Path(result.source)) else "photo"]
        tally.pictures += 1
        self._without_gps += not result.pose.place
        if result.flaw:
            tally.flaws[result.flaw] += 1
        else:
            tally.empty += not result.leaves
            tally.leaves.update(leaf.reason or leaf.label for leaf in result.leaves)
            tally.found.update({leaf.label for leaf in result.leaves} - {self._healthy, UNCERTAIN})

    def lines(self, files: int, logged: "FileLogger | None", placed: bool) -> Iterator[str]:
        """`placed` is whether the user has said where the pictures were taken."""
        for section, kind in sorted(self._tallies, key=lambda key: natural_order(key[0])):
            tally = self._tallies[section, kind]
            yield f"{section or 'Scanned'}{':' * bool(section)} {counted(tally.pictures, kind)}"
            yield from (f"  {line}" for line in tally.lines(kind))
        if any(tally.found for tally in self._tallies.values()):
            yield "Sound bushes get some of these too; `teascout report` tells what needs a visit."
        for why, count in self._left_out.items():
            yield f"Left out {counted(count, 'file')}: {why}."
        if self.skipped:
            yield f"{self.skipped:,} of {counted(files, 'file')} could not be read; see above."
        if not logged:
            return
        if logged.known:
            known = f"{logged.known:,} of {files:,} files were already in the log"
            if logged.moved:
                yield f"{known}; {logged.moved:,} got the section that you gave."
            else:
                yield f"{known}; see `teascout log`, or use another --data-dir to judge them again."
        if logged.misdated:
            yield f"Dated by this scan, for a wrong clock: {counted(len(logged.misdated), 'file')}."
        if self._without_gps and not placed:
            yield (
                f"{counted(self._without_gps, 'picture')} had no GPS. To place them in the report,"
                " scan again with --section NAME or --section-from-folder."
            )


class _Tally:
    def __init__(self) -> None:
        self.pictures = self.empty = 0
        self.found: Counter[str] = Counter()  # pictures, by what is wrong with a leaf of theirs
        self.leaves: Counter[str] = Counter()  # by label, or by the reason for having none
        self.flaws: Counter[Flaw] = Counter()

    def lines(self, kind: str) -> Iterator[str]:
        assessed = self.pictures - self.flaws.total()
        # A video shows each leaf in many frames, so its leaves are not counted.
        are_photos = kind == "photo"
        for label, count in sorted(
            self.found.items(), key=lambda f: (f[0] == DAMAGED, -f[1], f[0])
        ):
            leaves = f" ({counted(self.leaves[label], 'leaf', 'leaves')})" * are_photos
            yield f"{display_name(label)} in {count:,} of {counted(assessed, kind)}{leaves}"
        if self.leaves and set(self.leaves) <= set(get_args(Doubt)):
            yield "No leaf could be judged"
        elif self.leaves and not self.found:
            yield "No disease or damage was seen"
        others = [(name, n) for name, n in self.leaves.most_common() if name not in self.found]
        if others and are_photos:
            listed = ", ".join(f"{count:,} {display_name(name).lower()}" for name, count in others)
            yield f"{'Other leaves' if self.found else 'Leaves'}: {listed}"
        if self.empty:
            yield f"No leaves found in {counted(self.empty, kind)}"
        for flaw, count in self.flaws.most_common():
            yield f"{counted(count, kind)} not assessed. {flaw.advice}"
