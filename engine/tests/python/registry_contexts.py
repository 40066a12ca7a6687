"""A Schema Registry with contexts, which Apicurio lacks: registry_contexts.py PORT SUBJECTS_FILE

SUBJECTS_FILE maps each subject, such as `:.eu:orders-value`, to the `id`, `schema` and `references` of its one version.
As in Confluent's registry, each context numbers its schemas by itself, a subject that names no context is looked for in
the default one and then in the others, and a path may start with `/contexts/NAME`.
"""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

port, subjects_file = sys.argv[1:]


def split(subject):
    context, name = re.fullmatch(r"(:\.[^:]*:)?(.*)", subject).groups()
    return context or "", name


def find(subject, schema_id=None):
    context, name = split(subject)
    versions = json.loads(Path(subjects_file).read_text())
    known = sorted(split(key) for key, version in versions.items() if schema_id in (None, version["id"]))
    if name:
        found = [key for key in known if key[1] == name and context in ("", key[0])]
    else:
        found = [key for key in known if key[0] == context]
    if not found and schema_id is not None and not context:
        found = [key for key in known if key[0] == ""]
    if not found:
        return None
    qualified = "".join(found[0])
    return {**versions[qualified], "subject": qualified, "schema": json.dumps(versions[qualified]["schema"])}


def answer(target):
    url = urlsplit(target)
    context, path = re.fullmatch(r"(?:/contexts/\.?([^/]+))?(.*)", url.path).groups()

    def qualify(subject):
        return f":.{context}:{subject}" if context and not subject.startswith(":.") else subject

    match path.split("/")[1:]:
        case ["schemas", "ids", number]:
            return find(qualify(parse_qs(url.query).get("subject", [""])[0]), int(number))
        case ["subjects", subject, "versions", "latest" | "1"]:
            return find(qualify(unquote(subject)))
    return None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        found = answer(self.path)
        body = json.dumps(found or {"error_code": 40403, "message": "Schema not found"}).encode()
        self.send_response(200 if found else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
