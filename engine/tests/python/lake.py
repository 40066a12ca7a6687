"""Makes or reads a lake with pyarrow: lake.py ACTION PATH [ENDPOINT].

`create` makes the bucket, `ids` prints the ids below the path, and `groups` the statistics of each row group.
"""

import json
import os
import sys

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

import pyarrow.dataset
import pyarrow.fs

action, path = sys.argv[1:3]
files = pyarrow.fs.LocalFileSystem()
if sys.argv[3:]:
    files = pyarrow.fs.S3FileSystem(
        access_key="geosluice",
        secret_key="geosluice-secret",
        region="us-east-1",
        endpoint_override=sys.argv[3],
        allow_bucket_creation=True,
    )

if action == "create":
    files.create_dir(path)
elif action == "ids":
    table = pyarrow.dataset.dataset(path, filesystem=files, partitioning="hive").to_table()
    print(json.dumps(sorted(table["id"].to_pylist())))
else:
    for fragment in pyarrow.dataset.dataset(path, filesystem=files).get_fragments():
        for group in map(fragment.metadata.row_group, range(fragment.metadata.num_row_groups)):
            ranges = {"rows": group.num_rows}
            for column in map(group.column, range(group.num_columns)):
                if column.statistics:
                    ranges[column.path_in_schema] = [column.statistics.min_raw, column.statistics.max_raw]
            print(json.dumps(ranges))
