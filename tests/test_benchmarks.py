"""The speed benchmarks, run small and without the peers: their figures are not judged here."""

from benchmarks import growth, pipeline


def rows(capsys):
    lines = capsys.readouterr().out.splitlines()
    return [line.strip("| ").split(" | ") for line in lines if line.startswith("| ")]


def test_the_race_counts_the_same_leaves_by_either_route(drawn_dataset, capsys):
    pipeline.main([str(drawn_dataset), "--split=val", "--count=2", "--rounds=1"])
    heading, *table = rows(capsys)
    scan, camera = (dict(zip(heading, row, strict=False)) for row in table)
    assert (scan["Contender"], camera["Contender"]) == ("scan", "camera")
    assert float(scan["Leaves read"]) == float(camera["Leaves read"]) > 0


def test_growth_counts_the_leaves_of_each_mosaic(drawn_dataset, capsys):
    growth.main([str(drawn_dataset), "--split=val", "--grids", "1x1", "2x1"])
    _, one, two = rows(capsys)
    assert (one[0], two[0]) == ("0.2", "0.5") and 0 < int(one[1]) < int(two[1])
