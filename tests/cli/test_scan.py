from teascout.cli.summary import Summary
from teascout.core.results import Leaf, Result
from teascout.log.database import open_log
from teascout.log.schema import SECTION
from teascout.media.images import encode_jpeg
from teascout.simulation.row import TeaRow
from tests.media.photo_forms import write


def result(source, *labels, reason=None):
    leaves = (
        Leaf((0, 0, 9, 9), 1, "uncertain", 0, "healthy", label)
        if label == "unreadable"
        else Leaf((0, 0, 9, 9), 1, label, 1, label)
        for label in labels
    )
    return Result(source, 0, 9, 9, tuple(leaves), reason)


def test_the_summary_counts_pictures_and_a_videos_leaves_not_at_all():
    summary = Summary("healthy", {})
    summary.add(result("a.jpg", "damaged", "red_spider", "red_spider", "healthy"), "10")
    summary.add(result("b.jpg", "damaged", "unreadable"), "10")
    summary.add(result("c.jpg"), "10")
    summary.add(result("d.jpg", reason="too far: from 40 m"), "10")
    summary.add(result("e.jpg", "unreadable"), "9")
    summary.add(result("f.jpg", "healthy"), "8")
    summary.add(result("g.mp4", "leaf_spot", "healthy"), "")
    assert list(summary.lines(7, None, placed=True))[:-1] == [
        "Scanned 1 video frame",
        "  Leaf spot in 1 of 1 video frame",
        "8: 1 photo",
        "  No disease or damage was seen",
        "  Leaves: 1 healthy",
        "9: 1 photo",
        "  No leaf could be judged",
        "  Leaves: 1 unreadable",
        "10: 4 photos",
        "  Red spider in 1 of 3 photos (2 leaves)",
        "  Damaged in 2 of 3 photos (2 leaves)",
        "  Other leaves: 1 healthy, 1 unreadable",
        "  No leaves found in 1 photo",
        "  1 photo not assessed. Too far. Move closer.",
    ]


def test_photos_get_their_section_also_afterwards(cli, tmp_path):
    first, second = (encode_jpeg(TeaRow().view(k * 480, 240).image_bgr) for k in (0, 3))
    write(
        tmp_path,
        {"walks/A1/DCIM/100MEDIA/a.jpg": first, "walks/B2/a.jpg": second, "walks/b.dng": b"raw"},
    )

    def scan(folder, *options):
        said = cli("scan", folder, "--data-dir", "log", *options, cwd=tmp_path).stderr
        with open_log(tmp_path / "log") as db:
            return said, [name for (name,) in db.execute(f"SELECT {SECTION} FROM frames f")]

    said, sections = scan("walks/A1")
    assert "--section NAME" in said and sections == [None]
    said, sections = scan("walks", "--section-from-folder")
    assert "B2: 1 photo" in said and "1 got the section" in said and sections == ["A1", "B2"]
    assert "Left out 1 file: " in said
    assert scan("walks/B2", "--section", " Field  7")[1] == ["A1", "Field 7"]
    cli("scan", "walks", "--section", "A1", "--section-from-folder", cwd=tmp_path, status=2)
