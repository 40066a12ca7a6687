"""Turns the JSON messages of a Cargo build into a configuration that links the PROJ of that build.

Its argument is the target. With the configuration, Cargo does not run the build script of proj-sys:
https://doc.rust-lang.org/cargo/reference/build-scripts.html#overriding-build-scripts
"""

import json
import sys

messages = [json.loads(line) for line in sys.stdin]
builds = [each for each in messages if each["reason"] == "build-script-executed" and "proj-sys" in each["package_id"]]
if len(builds) != 1:
    sys.exit(f"Expected one build of PROJ, but Cargo reported {len(builds)}")

print(f"[target.{sys.argv[1]}.proj]")
for key, member in (("rustc-link-lib", "linked_libs"), ("rustc-link-search", "linked_paths"), ("rustc-cfg", "cfgs")):
    print(f"{key} = {json.dumps(builds[0][member], ensure_ascii=False)}")
