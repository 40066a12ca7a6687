"""ClickHouse's Kafka engine, through chdb: clickhouse.py BROKERS TOPIC RECORDS"""

import json
import sys
import tempfile
import time
import uuid
from pathlib import Path

from chdb import session

brokers, topic, records = sys.argv[1:]
CLIENT = "<fetch_queue_backoff_ms>2</fetch_queue_backoff_ms><auto_offset_reset>smallest</auto_offset_reset>"
SECONDS_MAX = 300
COLUMNS = (
    "track_id String, time DateTime('UTC'), lon Float64, lat Float64, alt Float64, speed Nullable(Float64), "
    "heading Int32, seq Int64, status String, active Bool"
)
SETTINGS = (
    f"kafka_broker_list = '{brokers}', kafka_topic_list = '{topic}', kafka_group_name = '{uuid.uuid4()}', kafka_format = 'CSV', "
    "kafka_poll_max_batch_size = 16384, kafka_max_block_size = 262144, kafka_flush_interval_ms = 500, "
    "kafka_poll_timeout_ms = 100, "
    "date_time_input_format = 'basic', input_format_csv_detect_header = 0, input_format_defaults_for_omitted_fields = 0"
)
TERMS = "seq + toInt64(time) + toInt64(round(lon * 1e6)) + length(status)"

with tempfile.TemporaryDirectory() as folder:
    config = Path(folder, "config.xml")
    config.write_text(f"<clickhouse><kafka>{CLIENT}</kafka></clickhouse>")
    database = session.Session(f"{folder}/data?config-file={config}")
    database.query(f"CREATE TABLE source ({COLUMNS}) ENGINE = Kafka SETTINGS {SETTINGS}")
    database.query("CREATE TABLE totals (n Int64, s Int64) ENGINE = Memory")
    database.query(f"CREATE MATERIALIZED VIEW flow TO totals AS SELECT count() AS n, sum({TERMS}) AS s FROM source")
    count = checksum = 0
    deadline = time.monotonic() + SECONDS_MAX
    while count < int(records):
        if time.monotonic() > deadline:
            sys.exit(f"ClickHouse has read {count} of {records} records in {SECONDS_MAX} seconds")
        time.sleep(0.2)
        count, checksum = map(int, str(database.query("SELECT sum(n), sum(s) FROM totals", "CSV")).split(","))
    print(json.dumps({"count": count, "checksum": checksum}))
    database.close()
