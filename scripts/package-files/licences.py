"""Prints the licence files of every crate in the program, and of Leaflet, each distinct text once."""

import json
import subprocess
import tarfile
from collections import defaultdict
from pathlib import Path


def cargo(*arguments: str) -> str:
    command = ["cargo", *arguments, "--locked", "--features", "geosluice/geotiff,geosluice/kerberos"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def proj_licence(crate_folder: Path) -> str:
    """proj-sys holds PROJ's source as an archive."""
    with tarfile.open(next(crate_folder.glob("PROJSRC/*.tar.gz"))) as archive:
        member = next(member for member in archive if Path(member.name).parts[1:] == ("COPYING",))
        file = archive.extractfile(member)
        assert file is not None
        return file.read().decode()


linked = {tuple(line.split()[:2]) for line in cargo("tree", "--edges", "normal,no-proc-macro", "--prefix", "none").splitlines()}
users = defaultdict(list)
for crate in json.loads(cargo("metadata", "--format-version", "1"))["packages"]:
    if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
        paths = sorted(path for path in Path(crate["manifest_path"]).parent.rglob("*") if path.is_file())
        files = [path for path in paths if path.name.upper().startswith(("LICEN", "COPYING", "NOTICE"))]
        for text in {path.read_text(errors="replace") for path in files} or {"Under the licence named above."}:
            users[text].append(f"{crate['name']} {crate['version']} ({crate['license']})")
        if crate["name"] == "proj-sys":
            users[proj_licence(Path(crate["manifest_path"]).parent)].append("PROJ, as bundled by proj-sys (MIT)")
leaflet = Path(__file__).resolve().parents[2] / "engine/src/observe/http/page/embedded/LICENSE-leaflet"
users[leaflet.read_text()].append("Leaflet, on the status page (BSD-2-Clause)")
for text, names in users.items():
    print("=" * 80, *names, "", text, sep="\n")
