"""What tracks and alerts cost a feed from Kafka: its rate, its memory, and the time that a new owner takes."""

import uuid
from functools import partial
from pathlib import Path

from .broker import brokers, feed_file, new_topic
from .fences import write_counties
from .measure import GEOSLUICE, TOOL, Figure, Sample, Section, Target, costed, in_turn, output, table

TRACKS = 100_000
SIZES = {1: 20_000_000, 100: 40_000_000}
# Vehicles report at random, so these give a little over a million tracks.
MANY_TRACKS = 1_050_000
MANY_RECORDS = 4_000_000
CHANGED_TRACKS = 1000
ROUNDS = 3

TAGS = """
[[steps]]
type = "geofence"
file = "counties.geojson"
"""
VISITS = TAGS + 'alerts = ["enter", "exit"]\n'
GAP = """
[[steps]]
type = "gap"
after = "5d"
"""
OTHER_STEPS = """
[[steps]]
type = "motion"
[[steps]]
type = "incident"
open = "speed > 129"
"""
EVENTS = "[sinks.events]\ntype = 'null'\n"


def fill(topic: str, tracks: int, records: int, records_each: int, first_record: int = 0) -> str:
    output([TOOL, "fill-tracks", brokers(), topic, tracks, first_record, records, records_each])
    return topic


def new_feed(folder: Path, topic: str, steps: str) -> Path:
    """Its events are dropped, and its alerts go to a new topic."""
    feed = feed_file(folder, topic)
    alerts = f"[sinks.alerts]\ntype = 'kafka'\ntopic = '{new_topic()}'\nstream = 'alerts'\n"
    feed.write_text(feed.read_text() + steps + EVENTS + (alerts if "alerts" in steps else ""))
    return feed


def run(feed: Path) -> Sample:
    """Each run has an empty state folder, as a new node has."""
    return costed([GEOSLUICE, "run", feed, "--set=source.end=latest", f"--state-dir={feed.parent / uuid.uuid4().hex}"])


def run_new(folder: Path, topic: str, steps: str) -> Sample:
    return run(new_feed(folder, topic, steps))


def compare_rates(folder: Path, records: int, records_each: int) -> dict[str, list[Sample]]:
    topic = fill(new_topic(), TRACKS, records, records_each)
    feeds = {"plain": "", "tags": TAGS, "alerts": VISITS}
    return in_turn({name: partial(run_new, folder, topic, steps) for name, steps in feeds.items()}, ROUNDS)


def state_bytes(feed: Path) -> int:
    sizes = output(["kcat", "-C", "-q", "-e", "-b", brokers(), "-t", f"geosluice-{feed.stem}-state", "-f", "%S\n"])
    return sum(max(int(size), 0) for size in sizes.split())


def measure_many(folder: Path, steps: str) -> list[Figure]:
    """MiB over a feed that only tags, the seconds of a run that resumes, and the kB that such a run saves."""
    topic = fill(new_topic(), MANY_TRACKS, MANY_RECORDS, 100)
    tagging = run_new(folder, topic, TAGS)
    feed = new_feed(folder, topic, steps)
    runs = [run(feed)]
    for turn in range(ROUNDS):
        fill(topic, MANY_TRACKS, CHANGED_TRACKS, 1, MANY_RECORDS + turn * CHANGED_TRACKS)
        before = state_bytes(feed)
        runs.append(run(feed) | {"saved": state_bytes(feed) - before})
    print("many tracks", runs, flush=True)
    return [
        Figure.of(runs, lambda each: each["mebibytes"] - tagging["mebibytes"]),
        Figure.of(runs[1:], lambda each: each["seconds"]),
        Figure.of(runs[1:], lambda each: each["saved"] / 1000),
    ]


def measure(folder: Path) -> Section:
    write_counties(folder)
    runs = {each: compare_rates(folder, records, each) for each, records in SIZES.items()}
    rates = {(each, name): Figure.of(own, lambda run: run["rate"] / 1e6) for each in SIZES for name, own in runs[each].items()}
    many = {
        "geofence and gap": measure_many(folder, VISITS + GAP),
        "geofence, gap, motion and incident": measure_many(folder, VISITS + GAP + OTHER_STEPS),
    }

    targets = []
    for each in SIZES:
        what = f"Rate with county alerts for 100,000 tracks at {each} a message, over the plain feed's"
        targets.append(Target(what, rates[each, "alerts"].median / rates[each, "plain"].median, 0.333))
    memory, seconds, _ = many["geofence and gap"]
    targets.append(Target("MiB that a million tracks add, with a geofence and a gap", memory.high, 256, is_upper=True))
    targets.append(Target("Seconds for a new owner to resume them", seconds.high, 10, is_upper=True))
    titles = {"plain": "No steps", "tags": "Tagged with counties", "alerts": "And enter and exit alerts"}
    rate_rows = [[title, *(rates[each, name] for each in SIZES)] for name, title in titles.items()]
    rate_rows.append(
        ["Alerts for each 100 records", *(f"{100 * runs[each]['alerts'][0]['alerts'] / SIZES[each]:.1f}" for each in SIZES)]
    )
    parts = [
        "## From Kafka, with 100,000 tracks: million records a second",
        table(["", *(f"{each} a message" for each in SIZES)], rate_rows),
        "## A million tracks",
        table(
            [
                "Steps",
                "MiB over a feed that only tags",
                "Seconds for a new owner's whole run",
                "kB saved for 1,000 changed tracks",
            ],
            [[steps, *figures] for steps, figures in many.items()],
        ),
    ]
    return Section("\n\n".join(parts), targets, {})
