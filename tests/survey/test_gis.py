"""Maps as GDAL's own programs write them."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from zipfile import ZipFile

import pytest

from teascout.core.errors import TeascoutError
from teascout.survey.sections import read_sections
from tests.survey.test_sections import geojson, square

pytestmark = pytest.mark.skipif(
    not (shutil.which("ogr2ogr") and find_spec("pyogrio")), reason="needs GDAL's programs and [gis]"
)

KANDAWALA, UTM = "EPSG:4244", "EPSG:32644"  # the first is 225 m from WGS 84
WEST, EAST = square(80.75, 6.95, 0.002), square(80.76, 6.95, 0.002)


def converted(folder, name, *options):
    source = geojson(folder, ({"name": "Côte 1"}, WEST), ({"name": "East"}, EAST))
    subprocess.run(["ogr2ogr", folder / name, source, *options], check=True, capture_output=True)
    return folder / name


@pytest.mark.parametrize(
    "name, system",
    [("k.geojson", KANDAWALA), ("k.shp", "EPSG:5234"), ("u.gpkg", UTM), ("u.shp.zip", UTM)],
)
def test_other_coordinate_systems_land_within_a_metre(tmp_path, name, system):
    outlines = read_sections(converted(tmp_path, name, "-t_srs", system))
    assert list(outlines) == ["Côte 1", "East"]
    assert outlines["East"].bounds == pytest.approx([*EAST[0], *EAST[2]], abs=1e-5)


def test_a_zipped_folder_of_a_shapefile_for_each_division(tmp_path):
    converted(tmp_path, "a.shp")
    with ZipFile(tmp_path / "s.zip", "w") as archive:
        for part in tmp_path.glob("a.*"):
            archive.write(part, f"maps/Upper{part.suffix}")
            archive.write(part, f"maps/Lower{part.suffix.upper()}")
    assert {"Lower / East", "Upper / East"} < set(read_sections(tmp_path / "s.zip"))


def test_an_unknown_coordinate_system_is_never_guessed_in_silence(tmp_path, caplog):
    path = converted(tmp_path, "a.shp", "-t_srs", UTM)
    (tmp_path / "a.prj").unlink()
    with pytest.raises(TeascoutError, match="not in longitude and latitude"):
        read_sections(path)
    assert "a.shp names no coordinate system" in caplog.text
    with pytest.raises(TeascoutError, match="no known conversion"):
        read_sections(converted(tmp_path, "b.gpkg", "-a_srs", "+proj=longlat +ellps=evrst30"))


def test_broken_files_are_named(tmp_path):
    path = converted(tmp_path, "a.shp")
    with pytest.raises(TeascoutError, match=r"name the \.shp file"):
        read_sections(tmp_path / "a.dbf")
    (tmp_path / "a.shx").unlink()
    with pytest.raises(TeascoutError, match=r"a\.shx"):
        read_sections(path)
    with pytest.raises(TeascoutError, match="does not begin as its ending says"):
        read_sections((tmp_path / "s.geojson").rename(tmp_path / "s.gpkg"))


def test_without_the_extra_only_wgs_84_is_read(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "teascout.survey.gis", raising=False)
    monkeypatch.setitem(sys.modules, "pyogrio", None)
    assert len(read_sections(converted(tmp_path, "w.geojson"))) == 2
    for name in ("k.geojson", "k.shp"):
        with pytest.raises(TeascoutError, match=r"\[gis\] extra.*export it as WGS 84"):
            read_sections(converted(tmp_path, name, "-t_srs", KANDAWALA))
