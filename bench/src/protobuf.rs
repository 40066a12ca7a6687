//! Measures how fast Protobuf messages become typed columns, from memory and on one core.

use geosluice_parse::protobuf::ProtoFile;
use geosluice_parse::{FormatType, WriterSchema};
use prost::Message;

use crate::Result;
use crate::fleet::Report;
use crate::framed::Messages;

const SCHEMA: &str = r#"
    syntax = "proto3";
    import "google/protobuf/timestamp.proto";
    message Report {
      string track_id = 1;
      google.protobuf.Timestamp time = 2;
      double lon = 3;
      double lat = 4;
      double alt = 5;
      optional double speed = 6;
      int32 heading = 7;
      int64 seq = 8;
      string status = 9;
      bool active = 10;
    }
"#;

#[derive(Message)]
struct Record {
    #[prost(string)]
    track_id: String,
    #[prost(message, required)]
    time: Timestamp,
    #[prost(double)]
    lon: f64,
    #[prost(double)]
    lat: f64,
    #[prost(double)]
    alt: f64,
    #[prost(double, optional)]
    speed: Option<f64>,
    #[prost(int32)]
    heading: i32,
    #[prost(int64)]
    seq: i64,
    #[prost(string)]
    status: String,
    #[prost(bool)]
    active: bool,
}

#[derive(Message)]
struct Timestamp {
    #[prost(int64)]
    seconds: i64,
}

fn write_record(report: &Report, out: &mut Vec<u8>) {
    let record = Record {
        track_id: format!("VEH-{}", report.vehicle),
        time: Timestamp {
            seconds: report.time,
        },
        lon: report.lon,
        lat: report.lat,
        alt: report.alt,
        speed: report.speed,
        heading: report.heading as i32,
        seq: report.seq as i64,
        status: report.status.to_owned(),
        active: report.active,
    };
    out.extend(record.encode_to_vec());
}

pub fn measure(records: usize) -> Result<serde_json::Value> {
    let message = ProtoFile::from_setting(SCHEMA)?.message(None)?;
    let messages = Messages::generate(records, &[0], write_record);
    messages.measure(
        FormatType::ProtobufFromRegistry,
        WriterSchema::Protobuf(message),
    )
}
