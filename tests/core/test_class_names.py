import pytest

from teascout.core.class_names import display_name, signs


@pytest.mark.parametrize(
    "label, name",
    [("red_spider", "Red spider"), ("TMB late", "TMB late"), ("茶饼病", "茶饼病"), ("_", "_")],
)
def test_a_label_is_shown_as_words(label, name):
    assert display_name(label) == name


def test_signs_follow_any_spelling_and_are_never_invented():
    assert "bronze" in signs("Red-Spider")
    assert signs("looper") == ""
