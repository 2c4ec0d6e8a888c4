"""The real camera loop over the simulated row, with something to look at afterwards."""

import tempfile
from pathlib import Path

from teascout.edge.annotations import check_ours, write_signed
from teascout.edge.config import Config
from teascout.edge.daemon.loop import Daemon
from teascout.media.drawing import annotated
from teascout.media.images import encode_jpeg
from teascout.report.simulated_estate import write_demo_report
from teascout.simulation.row import WIDTH_PX, TeaRow

_SOURCE = "sim:start=0,speed=480,fps=20,wind=4"
_FRAMES = 60


def run_demo(config: Config, out: Path) -> str:
    """Write a picture and a report into `out`, and return a summary."""
    out.mkdir(parents=True, exist_ok=True)
    picture, report = out / "row.jpg", out / "report.html"
    check_ours(picture)
    check_ours(report)
    # Simulated leaves must never end up in a log that is merged with real ones.
    with (
        tempfile.TemporaryDirectory() as data_dir,
        Daemon(config.overridden(_SOURCE, data_dir=Path(data_dir))) as daemon,
    ):
        (feed,) = daemon.feeds
        daemon.run(until=lambda: feed.frames >= _FRAMES)
        scout, draft = daemon.model.scout, Path(data_dir, report.name)
        write_demo_report(draft)
        write_signed(report, draft.read_bytes())
    image_bgr = TeaRow().view(0, round(1.5 * WIDTH_PX)).image_bgr
    write_signed(picture, encode_jpeg(annotated(image_bgr, scout(image_bgr))))
    return "\n".join(
        [
            "SIMULATED: these leaves are drawn. They show the product at work, not its accuracy.",
            f"A camera passed along a tea row: {feed.frames} frames on {scout.choice}, "
            f"{feed.labels.total()} leaves tracked and logged.",
            *(f"  {count:3}  {label}" for label, count in feed.labels.most_common()),
            f"The row, with its leaves marked: {picture}",
            f"The report of a simulated estate: {report}",
            "Next, try your own photos: teascout scan PHOTOS --annotate marked/",
        ]
    )
