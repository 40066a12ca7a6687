"""Serves moto's S3 on loopback: moto_s3.py PORT FOLDER.

moto keeps its objects in memory, checks no key, and may let two conditional puts win. So this runs one request at a time,
checks the access key, and keeps a journal of the changes, from which it recovers after a kill.
"""

import logging
import os
import pickle
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import run_simple
from werkzeug.test import Client
from werkzeug.wrappers import Request, Response

os.environ["S3_IGNORE_SUBDOMAIN_BUCKETNAME"] = "true"
moto = Client(create_backend_app("s3"))
lock = threading.Lock()
folder = Path(sys.argv[2])
folder.mkdir(exist_ok=True)
journal = (folder / "journal").open("a+b", buffering=0)


def recover() -> None:
    journal.seek(0)
    whole_len = 0
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            moto.open(**pickle.load(journal))
            whole_len = journal.tell()
    journal.truncate(whole_len)


def serve(request: Request) -> Response:
    if "Credential=geosluice/" not in request.headers.get("Authorization", ""):
        return Response("<Error><Code>InvalidAccessKeyId</Code></Error>", 403)
    call: dict[str, Any] = {
        "path": request.path,
        "query_string": request.query_string.decode(),
        "method": request.method,
        "headers": list(request.headers),
        "data": request.get_data(),
    }
    with lock:
        if request.method not in ("GET", "HEAD"):
            journal.write(pickle.dumps(call))
        answer = moto.open(**call)
        response = Response(answer.get_data(), answer.status)
    # The answer to a HEAD has a length and no body.
    response.headers.update(answer.headers)
    return response


logging.disable(logging.INFO)
recover()
run_simple("127.0.0.1", int(sys.argv[1]), Request.application(serve), threaded=True)
