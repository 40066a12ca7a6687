"""Prints the licence files of every crate in the program, each distinct text once."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path


def cargo(*arguments: str) -> str:
    command = ["cargo", *arguments, "--locked", "--features", "geosluice/kerberos"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


linked = {tuple(line.split()[:2]) for line in cargo("tree", "--edges", "normal,no-proc-macro", "--prefix", "none").splitlines()}
users = defaultdict(list)
for crate in json.loads(cargo("metadata", "--format-version", "1"))["packages"]:
    if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
        paths = sorted(path for path in Path(crate["manifest_path"]).parent.rglob("*") if path.is_file())
        files = [path for path in paths if path.name.upper().startswith(("LICEN", "COPYING", "NOTICE"))]
        for text in {path.read_text(errors="replace") for path in files} or {"Under the licence named above."}:
            users[text].append(f"{crate['name']} {crate['version']} ({crate['license']})")
for text, names in users.items():
    print("=" * 80, *names, "", text, sep="\n")
