from pathlib import Path

import pytest

from teascout.survey.section_names import folder_sections, known_as


@pytest.mark.parametrize(
    "typed, meant",
    [
        ("field_11", "Field 11"),
        ("FIELD 1 1", "FIELD 1 1"),
        ("upper/a1", "Upper / A1"),
        ("b", "b"),
        ("cD", "cD"),
    ],
)
def test_only_an_unambiguous_spelling_is_mended(typed, meant):
    assert known_as(typed, ["Field 11", "Upper / A1", "B", "b", "CD", "cd"]) == meant


@pytest.mark.parametrize(
    "below", ["", "DCIM/100MEDIA", "DCIM/Camera", "2026-03-01", "1.3.2026/DCIM/101_PANA"]
)
def test_a_cameras_and_a_days_folders_are_no_section(below):
    file = Path("walks/20260301/Field 7", below, "a.jpg")
    assert folder_sections([file]) == {file: "Field 7"}


def test_folders_of_one_name_are_not_pooled_in_silence(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    files = [Path("a.jpg"), Path("upper/1/a.jpg"), Path("lower/1/a.jpg")]
    assert list(folder_sections(files).values()) == [tmp_path.name, "1", "1"]
    assert "2 folders are named 1" in caplog.text
