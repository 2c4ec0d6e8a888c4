import json
import shutil
import subprocess

import numpy as np
import pytest
import shapely

from teascout.core.errors import TeascoutError
from teascout.core.geo import metres_per_degree, offsets_m
from teascout.survey.plan import FORMATS, SPACING_M, plan, write_plan
from teascout.survey.sections import locate
from tests.survey.test_sections import geojson, square


def estate(**shapes_m):
    def placed(shape):
        return shapely.transform(shape, lambda xy: xy / metres_per_degree(26) + (94, 26))

    return {name: shapely.MultiPolygon([placed(shape)]) for name, shape in shapes_m.items()}


@pytest.mark.parametrize("seed", range(5))
def test_stops_are_in_their_section_and_apart(seed):
    outlines = estate(
        holed=shapely.box(0, 0, 300, 200) - shapely.box(50, 50, 150, 150),
        nursery=shapely.box(200, 20, 280, 180),
        strip=shapely.LineString([(400, 0), (1400, 900)]).buffer(3),
        tiny=shapely.box(-20, 0, -12, 8),
    )
    planned = plan(outlines, 12, seed)
    assert [len(stops) for stops in planned.values()] == [12, 12, 12, 1]
    for index, stops in enumerate(planned.values()):
        assert (locate(outlines, stops) == index).all()
        xy_m = offsets_m(stops, 26, 94)
        apart_m = np.linalg.norm(xy_m[:, None] - xy_m, axis=2)[np.triu_indices(len(stops), 1)]
        assert (apart_m > SPACING_M - 0.01).all()


def test_each_quarter_gets_its_share_and_each_seed_new_stops():
    outlines = estate(a=shapely.box(0, 0, 600, 400), b=shapely.box(700, 0, 900, 400))
    plans = [plan(outlines, 20, seed)["a"] for seed in range(10)]
    for stops in plans:
        quarters = np.bincount((offsets_m(stops, 26, 94) > (300, 200)) @ (1, 2))
        assert quarters.min() >= 4 and quarters.max() <= 6
    assert not np.isin(plans[0], plans[1]).any()
    assert plan(outlines, 20, 0, ["A"])["a"].tolist() == plans[0].tolist()
    with pytest.raises(TeascoutError, match="'c'; use one of a, b"):
        plan(outlines, 20, 0, ["c"])


@pytest.mark.parametrize("ending", FORMATS)
def test_only_a_plan_is_replaced(tmp_path, ending):
    path, stops = tmp_path / f"p.{ending}", {"a": np.array([[94.0, 26.0]])}
    write_plan(stops, 1, path)
    write_plan(stops, 2, path)
    assert "--seed 2" in path.read_text("utf-8")
    path.write_text("my own")
    with pytest.raises(TeascoutError, match="is not a plan"):
        write_plan(stops, 1, path)
    assert path.read_text() == "my own"


@pytest.mark.skipif(not shutil.which("ogr2ogr"), reason="needs GDAL's programs")
def test_gdal_reads_the_plan(cli, tmp_path):
    sections = geojson(tmp_path, ({"name": "Top & <tail>"}, square(94, 26, 0.01)))
    cli("plan", "--sections", sections, "--stops", "3", cwd=tmp_path)
    for source in (["plan.gpx", "waypoints"], ["plan.kml"]):
        command = ["ogr2ogr", "-f", "GeoJSON", "/vsistdout/", *source]
        features = json.loads(subprocess.check_output(command, cwd=tmp_path))["features"]
        names = [f["properties"].get("name") or f["properties"]["Name"] for f in features]
        assert names == [f"Top & <tail>-0{number}" for number in (1, 2, 3)]
        for feature in features:
            assert feature["geometry"]["coordinates"][:2] == pytest.approx([94, 26], abs=0.01)
