"""Rewrites parse/data/locales.tsv.gz and zones.tsv.gz: python3 locales.py JAVA_17 JAVA_25

Both hold lines of `locale, kind, values...`. A line of the kind `as` names a locale whose facts hold for this one too.
Where the JDKs differ, names and number forms of both are kept, and the first one's calendar.
"""

import gzip
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
Fact = tuple[str, ...]
Table = dict[str, list[Fact]]


def read_facts(javas: list[str]) -> tuple[Table, Table]:
    plain: dict[str, dict[Fact, None]] = {}
    zones: dict[str, dict[Fact, dict[str, None]]] = {}
    for java in javas:
        flags = ["--add-exports=java.base/sun.util.locale.provider=ALL-UNNAMED", "-Dfile.encoding=UTF-8"]
        command = [java, *flags, "-Dstdout.encoding=UTF-8", str(HERE / "Locales.java")]
        for line in subprocess.run(command, capture_output=True, check=True).stdout.decode().splitlines():
            tag, kind, *values = line.split("\t")
            facts = plain.setdefault(tag, {})
            if kind == "zone":
                # An offset such as GMT+02:00 is read without a table.
                names = tuple("" if name[:4] in ("GMT+", "GMT-") else name for name in values[1:])
                if any(names):
                    zones.setdefault(tag, {}).setdefault(names, {})[values[0]] = None
            elif kind != "calendar" or all(fact[0] != kind for fact in facts):
                facts[(kind, *values)] = None
    return (
        {tag: list(facts) for tag, facts in plain.items()},
        {tag: [("zone", *names, " ".join(ids)) for names, ids in rows.items()] for tag, rows in zones.items()},
    )


def number_zone_lists(zones: Table) -> Table:
    """Most locales group the zones alike, so each list stands once, under the locale `*`."""
    lists: dict[str, str] = {}
    table = {tag: [(*fact[:-1], lists.setdefault(fact[-1], str(len(lists)))) for fact in facts] for tag, facts in zones.items()}
    return {"*": [("ids", ids) for ids in lists], **table}


def write(name: str, table: Table, inherits: bool) -> None:
    lines: list[str] = []
    first_with: dict[tuple[Fact, ...], str] = {}
    for tag, facts in sorted(table.items()):
        twin, language = first_with.setdefault(tuple(facts), tag), tag.split("-")[0]
        if twin != tag:
            facts = [("as", twin)]
        elif inherits and language != tag and language in table:
            known = set(table[language])
            facts = [*(fact for fact in facts if fact not in known), ("as", language)]
        lines += ["\t".join((tag, *fact)) for fact in facts]
    (HERE / "../../parse/data" / name).write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    plain_facts, zone_facts = read_facts(sys.argv[1:])
    write("locales.tsv.gz", plain_facts, inherits=False)
    write("zones.tsv.gz", number_zone_lists(zone_facts), inherits=True)
