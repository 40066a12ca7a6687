//! Simulates a fleet of vehicles that report their positions, as the input of the benchmarks.
//!
//! The same seed always gives the same reports. A report is about 90 bytes in the plain dialect.

use fastrand::Rng;
use jiff::Timestamp;

const STATUSES: [&str; 6] = [
    "en_route",
    "idle",
    "loading",
    "stopped",
    "out_of_service",
    "delayed",
];
/// How many more numbers a line of the wide dialect has.
const READINGS: usize = 12;
/// The long texts of the wide dialect are cut from this.
const REMARK: &str = "Left the depot late, as the gate was blocked by a delivery; took the ring road, then the river crossing, \
    where traffic stood for twenty minutes. The cooling unit reports normal values, the rear door stayed shut, \
    and the driver asks for a later slot at the next stop.";
/// The start of 2020, in Unix seconds.
const FIRST_SECOND: i64 = 1_577_836_800;

pub struct Fleet {
    rng: Rng,
    vehicles: Vec<Vehicle>,
    /// How far a vehicle moves between two of its reports.
    step_degrees: f64,
    reports_sent: u64,
}

struct Vehicle {
    lon: f64,
    lat: f64,
    /// Degrees clockwise from north.
    heading: f64,
}

pub struct Report {
    pub vehicle: usize,
    /// Unix seconds.
    pub time: i64,
    pub lon: f64,
    pub lat: f64,
    pub alt: f64,
    pub speed: Option<f64>,
    pub heading: u32,
    pub seq: u64,
    pub status: &'static str,
    pub active: bool,
}

impl Fleet {
    pub fn new(vehicles: usize, seed: u64, step_degrees: f64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let vehicles = (0..vehicles)
            .map(|_| Vehicle {
                lon: rng.f64() * 340.0 - 170.0,
                lat: rng.f64() * 130.0 - 60.0,
                heading: rng.f64() * 360.0,
            })
            .collect();
        Self {
            rng,
            vehicles,
            step_degrees,
            reports_sent: 0,
        }
    }

    /// The fleet that the benchmarks use.
    pub fn reference() -> Self {
        Self::new(20_000, 1, 0.01)
    }

    /// Vehicles that start in the contiguous United States, and move about 300 metres between their reports.
    pub fn in_united_states(vehicles: usize) -> Self {
        let mut fleet = Self::new(vehicles, 1, 0.003);
        for vehicle in &mut fleet.vehicles {
            vehicle.lon = fleet.rng.f64() * 35.0 - 117.0;
            vehicle.lat = fleet.rng.f64() * 11.0 + 31.0;
        }
        fleet
    }

    /// Moves a random vehicle by one step, and reports it.
    pub fn next_report(&mut self) -> Report {
        let rng = &mut self.rng;
        let seq = self.reports_sent;
        let vehicle = rng.usize(..self.vehicles.len());
        let Vehicle { lon, lat, heading } = &mut self.vehicles[vehicle];
        // It turns by up to ten degrees either way, and wraps around at the antimeridian.
        *heading = (*heading + rng.f64() * 20.0 + 350.0) % 360.0;
        *lon = (*lon + heading.to_radians().sin() * self.step_degrees + 540.0) % 360.0 - 180.0;
        *lat = (*lat + heading.to_radians().cos() * self.step_degrees).clamp(-75.0, 80.0);
        self.reports_sent += 1;
        let time = FIRST_SECOND + seq as i64 / 20 + rng.i64(0..120);
        let alt = rng.f64() * 2520.0 - 20.0;
        let lacks_speed = rng.u32(..50) == 0;
        let speed = if lacks_speed {
            None
        } else {
            Some(rng.f64() * 130.0)
        };
        Report {
            vehicle,
            time,
            lon: *lon,
            lat: *lat,
            alt,
            speed,
            heading: *heading as u32,
            seq,
            status: STATUSES[rng.usize(..STATUSES.len())],
            active: rng.u32(..3) != 0,
        }
    }
}

/// Ways to write the same reports.
#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Dialect {
    /// Commas, decimal points and ISO 8601.
    Plain,
    /// Semicolons, decimal commas, a grouped sequence number and German dates.
    European,
    /// As plain, with quoted text and CRLF.
    Quoted,
    /// As plain, with twelve more readings and two long texts.
    Wide,
    Json,
}

impl Dialect {
    pub fn line(self, report: &Report) -> String {
        let Report {
            vehicle,
            lon,
            lat,
            alt,
            heading,
            seq,
            status,
            active,
            ..
        } = report;
        let time = Timestamp::from_second(report.time).unwrap_or_default();
        let iso = time.strftime("%Y-%m-%dT%H:%M:%S");
        let speed = report
            .speed
            .map(|speed| format!("{speed:.2}"))
            .unwrap_or_default();
        let numbers = format!("{lon:.6},{lat:.6},{alt:.1},{speed},{heading}");
        match self {
            Self::Plain => format!("VEH-{vehicle},{iso},{numbers},{seq},{status},{active}\n"),
            Self::Quoted => {
                format!("\"VEH-{vehicle}\",\"{iso}\",{numbers},{seq},\"{status}\",{active}\r\n")
            }
            Self::Wide => {
                let readings: String = (1..=READINGS)
                    .map(|divisor| format!(",{:.3}", alt / divisor as f64))
                    .collect();
                let remark = &REMARK[..120 + *heading as usize / 3];
                let route = &REMARK[40..100 + vehicle % 60];
                format!(
                    "{}{readings},\"{remark}\",{}\n",
                    Self::Plain.line(report).trim_end(),
                    route.replace(',', "")
                )
            }
            Self::European => {
                let time = time.strftime("%d.%m.%Y %H:%M:%S");
                let numbers = numbers.replace(',', ";").replace('.', ",");
                let seq = with_thousands_dots(*seq);
                format!("VEH-{vehicle};{time};{numbers};{seq};{status};{active}\n")
            }
            Self::Json => {
                let speed = if speed.is_empty() { "null" } else { &speed };
                let place = format!(
                    r#""lon":{lon:.6},"lat":{lat:.6},"alt":{alt:.1},"speed":{speed},"heading":{heading}"#
                );
                let state = format!(r#""seq":{seq},"status":"{status}","active":{active}"#);
                format!("{{\"track_id\":\"VEH-{vehicle}\",\"time\":\"{iso}\",{place},{state}}}\n")
            }
        }
    }

    /// The `[format]`, `[definition]` and `[geometry]` tables of a feed file that reads this
    /// dialect.
    pub fn feed(self) -> String {
        let format = match self {
            Self::Plain | Self::Quoted | Self::Wide => "",
            Self::European => {
                "field_separator = ';'\nlocale = 'de-DE'\ndate_format = 'dd.MM.yyyy HH:mm:ss'"
            }
            Self::Json => "type = 'json'",
        };
        let mut wide_fields = String::new();
        if self == Self::Wide {
            for number in 1..=READINGS {
                wide_fields += &format!("  {{ name = 'reading{number}', type = 'double' }},\n");
            }
            for name in ["remark", "route"] {
                wide_fields += &format!("  {{ name = '{name}', type = 'string' }},\n");
            }
        }
        format!("[format]\n{format}\n{FIELDS}{wide_fields}]\n\n[geometry]\nx = 'lon'\ny = 'lat'\n")
    }
}

/// Writes 1234567 as `1.234.567`.
fn with_thousands_dots(number: u64) -> String {
    let mut text = number.to_string();
    let mut group_start = text.len();
    while group_start > 3 {
        group_start -= 3;
        text.insert(group_start, '.');
    }
    text
}

/// The fields that all dialects have. The list is left open, so that more can follow.
const FIELDS: &str = r#"
[definition]
fields = [
  { name = "track_id", type = "string", tag = "track_id" },
  { name = "time", type = "timestamp", tag = "time_start" },
  { name = "lon", type = "double" },
  { name = "lat", type = "double" },
  { name = "alt", type = "double" },
  { name = "speed", type = "double" },
  { name = "heading", type = "integer" },
  { name = "seq", type = "long" },
  { name = "status", type = "string" },
  { name = "active", type = "boolean" },
"#;
