"""What `doctor` and `bench` print."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from teascout.edge.doctor.findings import Finding

if TYPE_CHECKING:  # `doctor` must load where OpenCV does not
    from teascout.edge.bench import Trial


def print_findings(findings: Iterable[tuple[str, Finding]], output_format: str) -> list[Finding]:
    """A table is printed as it goes, since building engines takes minutes."""
    seen = []
    for name, finding in findings:
        seen.append((name, finding))
        if output_format == "table":
            print(f"{finding.state:<8} {name:<13} {finding.found}", flush=True)
            if finding.fix:
                print(f"{'':<22} fix: {finding.fix}", flush=True)
    if output_format == "json":
        print(json.dumps([{"check": name, **asdict(each)} for name, each in seen], indent=1))
    return [finding for _, finding in seen]


def print_trials(facts: Mapping[str, str], trials: Sequence["Trial"], output_format: str) -> None:
    from teascout.edge.bench import STAGES
    from teascout.survey.formats import write_table

    if output_format == "json":
        print(json.dumps({"setup": facts, "trials": [*map(asdict, trials)]}, indent=1))
        return
    for name, fact in facts.items():
        print(f"{name:<13} {fact}")
    print("\nMilliseconds a picture:")
    rows = (
        [
            f"{trial.backend}/{trial.precision}",
            *(f"{trial.milliseconds[s]:.2f}" if trial.milliseconds else "" for s in STAGES),
            f"{trial.changed}/{trial.confident}" if trial.milliseconds else "",
            f"failed: {trial.problem}" if trial.problem else "passed",
        ]
        for trial in trials
    )
    widths = {"backend": 16, **{s: max(6, len(s)) for s in STAGES}, "changed": 7, "check": 0}
    write_table(rows, widths, sys.stdout)
