"""A Schema Registry behind TLS and the login alice, secret, for the faults that a real one will not show on request.

    registry.py PORT KEYS_FOLDER FAULT_FILE

It knows id 1, and the same schema by a GUID. While FAULT_FILE holds `503`, `html` or `404`, that is its answer.
"""

import json
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

port, keys, fault_file = sys.argv[1:]
SCHEMA = {"type": "record", "name": "R", "fields": [{"name": "id", "type": "long"}]}
KNOWN = ("/schemas/ids/1", "/schemas/guids/61616161-6161-6161-6161-616161616161")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        fault = Path(fault_file).read_text()
        if self.headers["Authorization"] != "Basic YWxpY2U6c2VjcmV0":
            status, body = 401, json.dumps({"error_code": 401, "message": "Unauthorized"})
        elif fault:
            status, body = {"503": 503, "html": 200, "404": 404}[fault], "<html>down for works</html>"
        elif self.path.partition("?")[0] in KNOWN:
            status, body = 200, json.dumps({"schema": json.dumps(SCHEMA)})
        else:
            status, body = 404, json.dumps({"error_code": 40403, "message": "Schema not found"})
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(f"{keys}/server.pem", f"{keys}/server.key")
server = ThreadingHTTPServer(("127.0.0.1", int(port)), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
