//! `infer` on payloads as fleets, CDC tools and IoT platforms send them.

use serde_json::{Value, json};

use super::gzip;
use crate::support::*;

const RECORDS: usize = 12;

/// What the printed feed makes of its own sample.
struct Inferred {
    feed: String,
    said: String,
    events: Vec<Value>,
}

impl Inferred {
    #[track_caller]
    fn from(sample: impl AsRef<[u8]>) -> Self {
        let site = Site::new();
        site.write("sample", sample);
        let ran = site.run("infer sample").expect(0);
        site.write("feed.toml", &ran.stdout);
        Self {
            events: site.run("parse --feed feed.toml sample").expect(0).events(),
            feed: ran.stdout,
            said: ran.stderr,
        }
    }

    /// The first event's value of the field that has the tag.
    fn tagged(&self, tag: &str) -> Value {
        let line = self
            .feed
            .lines()
            .find(|line| line.contains(&format!("tag = \"{tag}\"")));
        let name = line.and_then(|line| line.split('"').nth(1));
        name.map_or(Value::Null, |name| self.events[0][name].clone())
    }

    fn position(&self) -> Option<[f64; 2]> {
        let members = self.events[0].as_object().unwrap();
        let is_point = |value: &&Value| value["type"] == "Point";
        let point = members
            .get("geometry")
            .filter(is_point)
            .cloned()
            .unwrap_or_else(|| self.tagged("geometry"));
        let axis = |index: usize| Some((point["coordinates"][index].as_f64()? * 1e6).round() / 1e6);
        Some([axis(0)?, axis(1)?])
    }
}

/// One line for each record. In the template, `#` is one of four vehicles, and `$` the record's number from 10.
fn lines(template: &str) -> String {
    let line = |number: usize| {
        let vehicle = (number % 4).to_string();
        template
            .replace('#', &vehicle)
            .replace('$', &(number + 10).to_string())
            + "\n"
    };
    (0..RECORDS).map(line).collect()
}

fn table(header: &str, template: &str) -> String {
    format!("{header}\n{}", lines(template))
}

/// Each sample has the vehicle T0 at 70.5 W 33.25 S, at ten seconds past ten.
#[test]
fn position_track_and_time_are_found_together() {
    let samples = [
        lines(
            r#"{"id":"e$","deviceId":"T#","serverTime":"2024-03-15T11:00:$Z","fixTime":"2024-03-15T10:00:$Z","latitude":-33.25,"longitude":-70.5}"#,
        ),
        lines(
            r#"{"vehicle":"T#","destination":{"lat":1,"lon":2},"position":{"lat":"-33.25","lng":"-70.5"},"eta":17105999$,"ts":17104968$}"#,
        ),
        lines(
            r#"{"before":{"truck":"X","lat":1,"lon":2},"after":{"truck":"T#","lat":-33.25,"lon":-70.5,"at":17104968$000000},"op":"u","ts_ms":17105999$000}"#,
        ),
        lines(
            r#"{"ids":{"device_id":"T#"},"received_at":"2024-03-15T10:00:$Z","uplink":{"decoded":{"latitude_i":-332500000,"longitude_i":-705000000},"rx_metadata":[{"gateway_id":"g","location":{"latitude":1,"longitude":2}}]}}"#,
        ),
        lines(
            r#"{"unit_id":"T#","page":{"next":null},"points":[{"gps":{"timestamp":17104968$000000000,"lat":-33.25,"lon":-70.5}}]}"#,
        ),
        lines(
            r#"{"MessageId":"m$","Timestamp":"2024-03-15T11:00:$Z","Message":"{\"imei\":\"T#\",\"gpsTime\":\"15 Mar 2024 10:00:$\",\"loc\":\"-33.25,-70.5\"}"}"#,
        ),
        lines(r#""{\"tid\":\"T#\",\"tst\":17104968$,\"coordinates\":[-70.5,-33.25]}""#),
        lines(
            r#"{"vehicle":{"id":"T#"},"state":{"at":"2024-03-15T10:00:$Z","place":{"type":"Point","coordinates":[-70.5,-33.25]}}}"#,
        ),
        lines(
            r#"{"schema":{"type":"struct","fields":[{"field":"id","type":"string"},{"field":"seen","type":"int64","name":"io.debezium.time.Timestamp"},{"field":"latlng","type":"string"}]},"payload":{"id":"T#","seen":17104968$000,"latlng":"(-33.25, -70.5)"}}"#,
        ),
        format!(
            "<gpx><name>x</name><wpt lat='1' lon='2'/><wpt lat='1' lon='3'/><trk device='T0'>{}</trk></gpx>",
            lines("<pt lat='-33.25' lon='-70.5'><time>2024-03-15T10:00:$Z</time></pt>")
        ),
        table(
            "mmsi,date,time,lat,ns,lon,ew",
            "T#,2024-03-15,10:00:$,3315.000,S,07030.000,W",
        ),
        table(
            "asset;wind_dir;Timestamp;Latitude;Longitude",
            "T#;W;17104968$000;33°15'S;70.5W",
        ),
        table(
            "buoy_id,time,lat,lon",
            "T#,2024-03-15T10:00:$Z,-33.25,289.5",
        ),
        table(
            "x,y,gpslat,gpslon,created,recorded,sensor_id",
            "1,2,-33.25,-70.5,2024-03-16T10:00:$Z,2024-03-15T10:00:$Z,T#",
        ),
        table(
            "driver_id,vehicle_id,first_seen,last_updated,Latitude (S),Longitude (W)",
            "D#,T$,2019-01-01T00:00:$Z,2024-03-15T10:00:$Z,33.25,70.5",
        )
        .replace("T10,", "T0,"),
        table(
            "platform_code,date,time,lat,lon\n,UTC,UTC,degrees_south,degrees_west",
            "T#,2024-03-15 00:00:00,10:00:$,33.25,70.5",
        ),
        lines(
            r#"{"end_device_ids":{"device_id":"T#"},"rxtime":"202403151000$","lat_rad":-0.5803219763,"lon_rad":-1.2304571227}"#,
        ),
        lines(
            r#"{"uid":"T#","callsign":null,"position":{"deviceTime":"2024-03-15T11:00:$Z","fixTime":"2024-03-15T10:00:$Z","value":"-33.25, -70.5"}}"#,
        ),
        lines(
            "<Placemark id='T#'><when>2024-03-15T10:00:$Z</when><LookAt lat='1' lon='2'/><Point><coordinates>-70.5,-33.25,0</coordinates></Point></Placemark>",
        ),
    ];
    for sample in samples {
        let inferred = Inferred::from(&sample);
        let found = json!([
            inferred.position(),
            inferred.tagged("track_id"),
            inferred.tagged("time_start")
        ]);
        let wanted = json!([[-70.5, -33.25], "T0", "2024-03-15T10:00:10Z"]);
        assert_eq!(
            found, wanted,
            "{sample:.300}\n{}{}",
            inferred.feed, inferred.said
        );
        assert!(
            inferred
                .said
                .contains("12 events, 12 of them located, and 0 rejects; the event times are from 2024-03-15 to 2024-03-15"), "{}", inferred.said
        );
    }
}

#[test]
fn what_the_sample_leaves_open_is_listed_and_not_chosen() {
    for (sample, words) in [
        (
            table("a_lat,a_lon,b_lat,b_lon", "1.$,2,3,4"),
            "`a_lon` and `a_lat`, or `b_lon` and `b_lat`",
        ),
        (
            table("pickup_lat,pickup_lon,dropoff_lat,dropoff_lon", "1.$,2,3,4"),
            "seem to describe something other",
        ),
        (table("a,b", "POINT(1 2),POINT(3 4)"), "`a`, or `b`"),
        (
            lines(r#"{"location":[8.5,47.$]}"#),
            "either number may be the latitude",
        ),
        (
            lines(r#"{"lat":47250000,"lon":85000$}"#),
            "does not show the scale",
        ),
        (
            lines(r#"{"position_lat":563714000,"position_long":1014090$}"#),
            "does not show the scale",
        ),
        (table("x,y,z", "0.1,0.$,9.8"), "stay close to zero"),
        (
            table("lat,lon", "5130.$,6.5"),
            "no fields give their hemispheres",
        ),
        (
            lines(r#"{"dev_eui":"T#","hotspots":[{"lat":1,"long":2}]}"#),
            "no field looks like a position",
        ),
        (lines(r#"{"lat":120.5,"lon":30.$}"#), "swapped"),
        (
            lines(r#"{"accel":{"x":0.1,"y":0.$}}"#),
            "something other than",
        ),
        (
            lines(r#"{"cars":[{"lat":1,"lon":2}],"vans":[{"lat":3,"lon":4}]}"#),
            "`cars`, `vans` all contain positions",
        ),
    ] {
        let inferred = Inferred::from(&sample);
        assert_eq!(inferred.position(), None, "{sample}");
        assert!(inferred.said.contains(words), "{sample}{}", inferred.said);
        assert!(inferred.said.contains("0 of them located"));
    }

    let sample = table(
        "alpha,beta,eta,bus_id,ship_id",
        "2024-03-15T10:00:$Z,2024-03-16T10:00:$Z,2024-03-17T10:00:$Z,B#,S#",
    );
    let inferred = Inferred::from(sample.replacen("S1", "S0", 1));
    assert_eq!(
        json!([inferred.tagged("time_start"), inferred.tagged("track_id")]),
        json!([null, null])
    );
    assert!(
        inferred
            .said
            .contains("the event time could be `alpha`, or `beta`;")
    );
    assert!(
        inferred
            .said
            .contains("the track id could be `bus_id`, or `ship_id`;")
    );
}

#[test]
fn a_count_is_a_time_only_by_its_name_and_its_range() {
    let header = "phone,uptime,updated,time_of_day,date,last_seen";
    let inferred = Inferred::from(
        table(header, "17104968$,17104968$,17104968$.5,10$,20240315$,0")
            + "1,1,1710496800,1,2024031501,1710496800\n",
    );
    let wanted = json!({
        "phone": 1_710_496_810, "uptime": 1_710_496_810, "updated": "2024-03-15T10:00:10.500Z",
        "time_of_day": 1010, "date": 2_024_031_510, "last_seen": null,
    });
    assert_eq!(inferred.events[0], wanted);
}

#[test]
fn wrapping_is_recognised_and_what_cannot_be_read_is_named() {
    let records = lines(r#"{"id":"T#","lat":-33.25,"lon":-70.5}"#);
    let framed = [b"\0\0\0\0\x07", records.as_bytes()].concat();
    for (sample, key) in [
        (gzip(&records), "compression = \"gzip\""),
        (framed, "strip_bytes = 5"),
    ] {
        let inferred = Inferred::from(sample);
        assert!(inferred.feed.contains(key), "{}", inferred.feed);
        assert_eq!(
            (inferred.events.len(), inferred.position()),
            (RECORDS, Some([-70.5, -33.25]))
        );
    }

    let site = Site::new();
    site.write("framed", b"\0\0\0\0\x07\x02a\x10");
    site.run("infer framed")
        .expect(2)
        .says("--set registry.url=URL");
    site.write("binary", b"\x0A\x01a\x11\0\0\0\0\0\0\x21\x40");
    site.run("infer binary")
        .expect(2)
        .says("format.type: the data is binary");
}

#[test]
fn the_report_counts_rejects_and_the_user_s_own_choices_stay() {
    let site = Site::with_feed(
        "[[steps]]\ntype = 'compute'\nfields = [{ name = 'own', expression = 'upper(id)', tag = 'track_id' }]",
    );
    site.write(
        "sample",
        table("id,lat,lat_dir,lon,lon_dir", "t#,33.25,S,70.5,W") + "t9,91,N,181,E\nt9,,,,\n",
    );
    let ran = site.run("infer sample --feed feed.toml").expect(0);
    site.write("feed.toml", &ran.stdout);
    ran.says("13 events, 12 of them located, and 1 rejects");
    assert_eq!(site.read("feed.toml").matches("track_id").count(), 1);
    assert_eq!(site.run("run feed.toml").expect(3).events()[0]["own"], "T0");
}
