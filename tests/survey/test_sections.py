import json
from zipfile import ZipFile

import numpy as np
import pytest

from teascout.core.errors import TeascoutError
from teascout.survey.sections import locate, read_sections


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
    path = geojson(tmp_path, ({"SEC_NO": 7}, square(0, 0, 1)))
    with pytest.raises(TeascoutError, match=r"--name-field.*sec_no"):
        read_sections(path)
    assert list(read_sections(path, "SEC_NO")) == ["7"]
    for text in ("", "[]", "{}", '{"features": [{"geometry": {"type": "Polygon"}}]}', "[" * 9999):
        path.write_text(text)
        with pytest.raises(TeascoutError, match=r"s\.geojson"):
            read_sections(path)
