import json
from zipfile import ZipFile

import numpy as np
import pytest

from teascout.core.errors import TeascoutError
from teascout.survey.sections import OUTSIDE, UNNAMED, assign, locate, read_sections


def square(x, y, side):
    return [[x, y], [x + side, y], [x + side, y + side], [x, y + side], [x, y]]


def geojson(path, *shapes):
    features = [
        {
            "type": "Feature",
            "properties": fields,
            "geometry": {"type": "Polygon", "coordinates": rings},
        }
        for fields, *rings in shapes
    ]
    document = {"type": "FeatureCollection", "features": features}
    (path / "s.geojson").write_text(json.dumps(document, ensure_ascii=False), "utf-8-sig")
    return path / "s.geojson"


def test_holes_parts_overlaps_and_edges(tmp_path):
    outlines = read_sections(
        geojson(
            tmp_path,
            ({"Name": "10"}, square(0, 0, 4), square(1, 1, 1)),
            ({"Name": 10.0}, square(6, 0, 1)),
            ({"Name": "9\N{NO-BREAK SPACE}চা "}, square(3, 3, 0.5)),
        )
    )
    assert list(outlines) == ["9 চা", "10"]
    points = [(0.5, 0.5), (1.5, 1.5), (6.5, 0.5), (3.2, 3.2), (4.00003, 1), (4.0001, 1)]
    assert locate(outlines, np.array(points)).tolist() == [1, -1, 1, 0, 1, -1]


def test_an_outline_that_crosses_itself_keeps_both_halves(tmp_path):
    bow = [[0, 0], [2, 2], [2, 0], [0, 2], [0, 0]]
    assert read_sections(geojson(tmp_path, ({"name": "a"}, bow)))["a"].area == 2


@pytest.mark.parametrize("name", ["s.kml", "s.KMZ"])
def test_google_earth(tmp_path, name):
    kml = """<kml xmlns="http://www.opengis.net/kml/2.2"><Document><Folder><name>All</name>
    <Placemark><name>Factory</name><Point><coordinates>1,1,0</coordinates></Point></Placemark>
    <Placemark><name> Top &amp; tail </name><Polygon><outerBoundaryIs><LinearRing><coordinates>
    -55,-27,0 -54, -27, 0 -54,-26,0
    -55,-26,0 -55,-27,0</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark>
    </Folder></Document></kml>"""
    (tmp_path / "s.kml").write_text(kml)
    with ZipFile(tmp_path / "s.KMZ", "w") as archive:
        archive.writestr("doc.kml", kml)
    outlines = read_sections(tmp_path / name)
    assert {n: o.bounds for n, o in outlines.items()} == {"Top & tail": (-55, -27, -54, -26)}


def test_faults_name_their_fix(tmp_path):
    with pytest.raises(TeascoutError, match="EPSG:4326"):
        read_sections(geojson(tmp_path, ({"name": "a"}, square(609_000, 2_943_000, 100))))
    path = geojson(tmp_path, ({"PETAK": 7}, square(0, 0, 1)))
    with pytest.raises(TeascoutError, match=r"--name-field.*petak"):
        read_sections(path)
    assert list(read_sections(path, "PETAK")) == ["7"]
    for text in ("", "[]", "{}", '{"features": [{"geometry": {"type": "Polygon"}}]}', "[" * 9999):
        path.write_text(text)
        with pytest.raises(TeascoutError, match=r"s\.geojson"):
            read_sections(path)


def kml(body):
    return f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>'


def mark(name, points, form="Polygon"):
    drawn = f"<coordinates>{' '.join(f'{x},{y},0' for x, y in points)}</coordinates>"
    if form == "Polygon":
        drawn = f"<outerBoundaryIs><LinearRing>{drawn}</LinearRing></outerBoundaryIs>"
    if form == "Track":
        drawn = "".join(f"<coord>{x} {y} 0</coord>" for x, y in points)
    return f"<Placemark><name>{name}</name><{form}>{drawn}</{form}></Placemark>"


def read_kml(folder, body):
    (folder / "s.kml").write_text(kml(body))
    return read_sections(folder / "s.kml")


@pytest.mark.parametrize("form", ["LinearRing", "LineString", "Track"])
@pytest.mark.parametrize("last", [[0, 0], [0, 0.1]])
def test_a_line_that_comes_back_is_an_outline(tmp_path, form, last):
    assert read_kml(tmp_path, mark("a", [*square(0, 0, 1)[:-1], last], form))["a"].area == 1


def test_lines_in_pieces_and_around_a_hole(tmp_path):
    outer = square(0, 0, 3)
    lines = {"type": "MultiLineString", "coordinates": [outer[:3], outer[2:], square(1, 1, 1)]}
    (tmp_path / "s.json").write_text(json.dumps({"id": 4, "geometry": lines}))
    assert read_sections(tmp_path / "s.json")["4"].area == 8


def test_what_is_passed_over_is_named(tmp_path, caplog):
    body = mark("a", square(0, 0, 1)) + mark("a", [(0, 0)], "Point") + mark("b", [(2, 2)], "Point")
    body += mark("Road", square(5, 5, 1)[:-1], "LineString")
    body += "<NetworkLink><name>More</name><Link><href>more.kml</href></Link></NetworkLink>"
    body += f"<Folder><name>Huts</name>{mark('', square(8, 8, 1))}</Folder>"
    assert list(read_kml(tmp_path, body)) == ["a"]
    assert caplog.messages[0].endswith(": b, Road, More (a link to another file), (no name)")
    with pytest.raises(TeascoutError, match="a shape has no name"):
        read_kml(tmp_path, body + mark("", square(3, 3, 1)))


def test_every_layer_of_a_kmz(tmp_path, caplog):
    link = "<NetworkLink><Link><href>layers/top%20end.kml</href></Link></NetworkLink>"
    with ZipFile(tmp_path / "s.kmz", "w") as archive:
        archive.writestr("doc.kml", kml(link + mark("2", square(4, 0, 1))))
        archive.writestr("layers/top end.kml", kml(mark("1", square(0, 0, 1))))
        archive.writestr("layers/low.kml", kml(mark("1", square(2, 0, 1))))
        archive.writestr("__MACOSX/._doc.kml", b"\0\5")
    assert list(read_sections(tmp_path / "s.kmz")) == ["low / 1", "top end / 1", "2"]
    assert not caplog.messages


def test_one_name_in_two_divisions(tmp_path, caplog):
    body = f"<name>Estate</name><Folder><name>Upper</name>{mark('1', square(0, 0, 1))}</Folder>"
    body += f"<Folder><name>Lower</name>{mark('1', square(2, 0, 1))}{mark('2', square(4, 0, 1))}"
    assert set(read_kml(tmp_path, f"{body}</Folder>")) == {"Lower / 1", "Upper / 1", "2"}

    def with_column(heading):
        one, other = ({"Id": 0, "FIELD_NO": 1, heading: name} for name in ("Upper", "Lower"))
        return read_sections(geojson(tmp_path, (one, square(0, 0, 1)), (other, square(2, 0, 1))))

    assert list(with_column("Division")) == ["Lower / 1", "Upper / 1"]
    assert not caplog.messages
    assert list(with_column("Side")) == ["1"]
    assert "far apart are all named 1" in caplog.text


def test_a_frames_section_is_its_outline_then_the_stated_one_then_its_cameras(tmp_path):
    outlines = read_kml(tmp_path, mark("West 1", square(0, 0, 1)) + mark("E", square(2, 0, 1)))
    inside, outside, nowhere = (2.5, 0.5), (9, 9), (np.nan, np.nan)
    frames = [
        (inside, "gate", "West 1", "E"),
        (outside, "", "west_1", "West 1"),
        (outside, "gate", None, OUTSIDE),
        (nowhere, "gate", "e", "E"),
        (nowhere, "Gate ", None, "West 1"),
        (nowhere, "", "West 11", "West 11"),
        (nowhere, "Pole", None, "Pole"),
        (nowhere, "pole", None, "Pole"),
        (nowhere, "", None, UNNAMED),
    ]
    lon_lat, cameras, stated, expected = zip(*frames, strict=True)
    each = np.arange(len(frames))
    names, found = assign(np.array(lon_lat), cameras, each, outlines, {"gate": "west1"}, stated)
    assert tuple(names[index] for index in found) == expected
