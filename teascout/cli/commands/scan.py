from pathlib import Path
from typing import Annotated

import typer

from teascout.cli import options


def command(
    paths: Annotated[list[Path], typer.Argument(help="Photos, videos, or folders of them.")],
    output_format: options.Format = "table",
    annotate: Annotated[Path | None, typer.Option(help="Write marked pictures here.")] = None,
    data_dir: Annotated[
        Path | None, typer.Option(help="Also log here, passing over what this log already has.")
    ] = None,
    section: Annotated[
        str | None,
        typer.Option(help="Their section, where GPS does not say. Also for those already logged."),
    ] = None,
    section_from_folder: Annotated[
        bool, typer.Option("--section-from-folder", help="Or take it from each one's folder name.")
    ] = False,
    camera: Annotated[
        str, typer.Option(help="A name to log; without GPS or a section, it names the section.")
    ] = "",
    distance: Annotated[
        float | None,
        typer.Option(
            min=0.01, help="Metres from a drone down to the canopy, if no rangefinder says."
        ),
    ] = None,
    model: options.Model = None,
    backend: options.BackendOption = None,
    precision: options.PrecisionOption = None,
) -> None:
    """Find and name the leaves in photos and videos.

    Example: teascout scan photos/ --annotate marked/
    """
    import sys
    from collections.abc import Iterator
    from concurrent.futures import ThreadPoolExecutor
    from contextlib import ExitStack

    from teascout.bundle.store import resolve_model

    bundle = ThreadPoolExecutor(1).submit(resolve_model, model, data_dir)  # while the rest loads

    from teascout.cli.output import print_results
    from teascout.cli.summary import Summary
    from teascout.core.errors import ImageError
    from teascout.core.geo import Pose
    from teascout.core.progress import logger, track
    from teascout.core.results import Result
    from teascout.core.text import printable, tidy
    from teascout.edge.annotations import Annotator, NotOurs
    from teascout.inference.judging import Judged
    from teascout.inference.scout import Scout
    from teascout.media.inputs import media_files, pictures_in
    from teascout.media.video import is_video
    from teascout.survey.section_names import folder_sections

    if section is not None and (section_from_folder or not tidy(section)):
        raise typer.BadParameter("give either --section with a name, or --section-from-folder")
    left_out: dict[Path, str] = {}
    files = media_files(paths, annotate, left_out.update)
    if section_from_folder:
        sections = folder_sections(files)
    else:
        sections = dict.fromkeys(files, printable(tidy(section))) if section else {}
    annotator = Annotator(annotate, files) if annotate else None
    is_one_photo = len(files) == 1 and not is_video(files[0])
    scout = Scout(bundle.result(), backend, precision, lanes=1 if is_one_photo else None)
    healthy = scout.bundle.manifest.healthy
    stated, summary, kept = Pose(height_m=distance), Summary(healthy, left_out), 0

    def results(pictures: Iterator[Judged | ImageError | None]) -> Iterator[Result]:
        nonlocal kept
        if not sys.stdout.isatty():  # on a terminal the results themselves show the progress
            total = None if any(map(is_video, files)) else len(files)
            pictures = track(pictures, "scanning", total)
        for judged in filter(None, pictures):
            if isinstance(judged, ImageError):
                logger.info(f"skipped {judged}")
                summary.skipped += 1
                if log:
                    log.event("skipped", str(judged), camera, quiet=True)
                continue
            summary.add(judged.result, sections.get(Path(judged.result.source), ""))
            if annotator:
                try:
                    annotator.write(judged)
                except NotOurs as error:
                    logger.info(str(error))
                    kept += 1
            yield judged.result

    log = logged = None
    with ExitStack() as stack:
        if data_dir:
            from teascout.edge.files import FileLogger
            from teascout.log.writer import LogWriter

            log = stack.enter_context(LogWriter(data_dir))
            logged = FileLogger(log, camera, stated, sections.get)
            pictures = logged.take(scout, files)
        else:
            unjudged = (picture for file in files for picture in pictures_in(file))
            pictures = scout.map(lambda picture: scout.attempt(picture, stated), unjudged)
        print_results(results(pictures), output_format)
    logger.info("\n".join(summary.lines(len(files), logged, placed=bool(sections or camera))))
    raise typer.Exit(1 if summary.skipped or kept else 0)
