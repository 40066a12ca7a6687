"""Writes a GTFS-realtime feed with the official bindings, and their descriptor set: gtfs.py FEED DESCRIPTOR_SET"""

import sys
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.transit import gtfs_realtime_pb2 as gtfs

feed = gtfs.FeedMessage(header={"gtfs_realtime_version": "2.0", "timestamp": 1709632900})
feed.entity.add(id="alert", alert={"cause": "STRIKE"})
for number in range(3):
    vehicle = {
        "trip": {"trip_id": "t", "route_id": "7", "start_date": "20240305"},
        "vehicle": {"id": f"bus{number}", "label": "Airport"},
        "position": {"latitude": 47.25, "longitude": 8.5 + number, "bearing": 90},
        "timestamp": 1709632800 + number,
        "occupancy_status": "FULL",
    }
    feed.entity.add(id=f"e{number}", vehicle=vehicle)
Path(sys.argv[1]).write_bytes(feed.SerializeToString())

descriptors = FileDescriptorSet()
gtfs.DESCRIPTOR.CopyToProto(descriptors.file.add())
Path(sys.argv[2]).write_bytes(descriptors.SerializeToString())
