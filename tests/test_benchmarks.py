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


def test_growth_counts_the_leaves_of_each_job(capsys):
    growth.main(["--leaves", "--widths", "--photos", "1", "3"])
    _, one, three = rows(capsys)
    assert (three[0], int(three[1])) == ("3 photos", 3 * int(one[1]))
    assert int(one[1]) > 0
