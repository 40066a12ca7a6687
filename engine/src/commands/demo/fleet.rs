//! A simulated fleet, for the demo, the tests and the benchmarks. A record is about 90 bytes.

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
const READINGS: usize = 12;
const REMARK: &str = "Left the depot late, as the gate was blocked by a delivery; took the ring road, then the river crossing, \
    where traffic stood for twenty minutes. The cooling unit reports normal values, the rear door stayed shut, \
    and the driver asks for a later slot at the next stop.";
const FIRST_SECOND: i64 = 1_577_836_800;

pub struct Fleet {
    rng: Rng,
    /// Each vehicle's longitude, latitude and heading.
    vehicles: Vec<(f64, f64, f64)>,
    step_degrees: f64,
    sent: u64,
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
            .map(|_| {
                (
                    rng.f64() * 340.0 - 170.0,
                    rng.f64() * 130.0 - 60.0,
                    rng.f64() * 360.0,
                )
            })
            .collect();
        Self {
            rng,
            vehicles,
            step_degrees,
            sent: 0,
        }
    }

    /// The fleet that the benchmarks use.
    pub fn reference() -> Self {
        Self::new(20_000, 1, 0.01)
    }

    pub fn next_report(&mut self) -> Report {
        let rng = &mut self.rng;
        let seq = self.sent;
        let vehicle = rng.usize(..self.vehicles.len());
        let (lon, lat, heading) = &mut self.vehicles[vehicle];
        *heading = (*heading + rng.f64() * 20.0 + 350.0) % 360.0;
        *lon = (*lon + heading.to_radians().sin() * self.step_degrees + 540.0) % 360.0 - 180.0;
        *lat = (*lat + heading.to_radians().cos() * self.step_degrees).clamp(-75.0, 80.0);
        self.sent += 1;
        Report {
            vehicle,
            time: FIRST_SECOND + seq as i64 / 20 + rng.i64(0..120),
            lon: *lon,
            lat: *lat,
            alt: rng.f64() * 2520.0 - 20.0,
            speed: (rng.u32(..50) != 0).then(|| rng.f64() * 130.0),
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
                    .map(|at| format!(",{:.3}", alt / at as f64))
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
                let mut seq = seq.to_string();
                (1..seq.len())
                    .rev()
                    .skip(2)
                    .step_by(3)
                    .for_each(|at| seq.insert(at, '.'));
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

    /// The tables of a feed file that reads it.
    pub fn feed(self) -> String {
        let format = match self {
            Self::Plain | Self::Quoted | Self::Wide => "",
            Self::European => {
                "field_separator = ';'\nlocale = 'de-DE'\ndate_format = 'dd.MM.yyyy HH:mm:ss'"
            }
            Self::Json => "type = 'json'",
        };
        let readings = (1..=READINGS).map(|at| (format!("reading{at}"), "double"));
        let more = readings
            .chain(["remark", "route"].map(|name| (name.into(), "string")))
            .filter(|_| self == Self::Wide);
        let more: String = more
            .map(|(name, kind)| format!("  {{ name = '{name}', type = '{kind}' }},\n"))
            .collect();
        format!("[format]\n{format}\n{FIELDS}{more}]\n\n[geometry]\nx = 'lon'\ny = 'lat'\n")
    }
}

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
