"""Surveys for the report's tests, as entries for the real log."""

from dataclasses import replace

from teascout.media.thumbnails import look_of
from tests.log.logs import Model, leaf, noise, picture

CAUSES = ("leaf_spot", "red_spider", "mosquito_bug")
STARTER = Model(  # with its measured rates
    "m-starter",
    ("healthy", *CAUSES, "damaged"),
    false_alarm_rate=0.0066,
    damaged="damaged",
    false_alarm_rates=dict.fromkeys(CAUSES, 0.0022) | {"damaged": 0.0066},
    aliases={"leaf_rust": "leaf_spot"},
)


def flight(name, stops=20, ago_days=0, model=STARTER, **leaves):
    """Stops on a grid five wide. With no outlines, a camera's name is its section."""
    places = ((40 * (n % 5), 40 * (n // 5)) for n in range(stops))
    return [picture(at, ago_days, model=model, more={"camera": name}, **leaves) for at in places]


def pole(name, ago_days=0, model=STARTER, **leaves):
    more = {"camera": name, "tracks": tuple(map(str, range(sum(leaves.values()))))}
    return [picture(None, ago_days, model=model, more=more, **leaves)]


def walk(name, mains, behind=("healthy",) * 7, bushes=None):
    """Close-ups without GPS, each with a main leaf and small ones along its edge."""
    entries = []
    for n, main in enumerate(mains):
        small = (replace(leaf(v), box=(70 * k, 0, 70 * k + 90, 90)) for k, v in enumerate(behind))
        leaves = (*small, replace(leaf(main), box=(170, 150, 470, 500)))
        look = look_of(noise(bushes[n] if bushes else n))
        entry = picture(model=STARTER, more={"camera": name, "look": look})
        entries.append(replace(entry, result=replace(entry.result, leaves=leaves)))
    return entries
