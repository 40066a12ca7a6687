//! Feeds of JSON that mostly repeat one shape must read the same with shortcuts and without.

use fastrand::Rng;
use geosluice_parse::{Settings, UnknownFields, ddl, twin};

use crate::support::*;

const FIELDS: &str = "s STRING, n DOUBLE, i INT DEFAULT 7, b BOOLEAN, o STRUCT<n: DOUBLE, s: STRING>, \
    l ARRAY<DOUBLE>, m MAP<STRING, STRING>, f_n DOUBLE, f_s STRING, a_name_of_two_blocks STRING, \
    a_name_that_is_too_long_for_two_blocks_1 STRING, a_name_that_is_too_long_for_two_blocks_2 STRING";

/// The members of a record, each with a letter for the kind of its value.
const MEMBERS: [(&str, char); 13] = [
    ("s", 's'),
    ("n", 'n'),
    ("i", 'i'),
    ("b", 'b'),
    ("o", 'o'),
    ("l", 'l'),
    ("m", 'o'),
    ("f", 'o'),
    ("unknown", 'n'),
    ("a_name_of_two_blocks", 's'),
    ("a_name_that_is_too_long_for_two_blocks_1", 's'),
    ("a_name_that_is_too_long_for_two_blocks_2", 's'),
    ("N", 'n'),
];

/// Values that are nearly plain, or of an unusual type.
const ODD_VALUES: &str = r#"- -0 00 01 -01 0.0 1. .5 -.5 +1 1.2.3 1..2 1-2 1/2 1e5 1E-2 1.5e3 1.e3 1e 1x NaN
    -Infinity nul nulll tru truee True fals falsy ftrue alse "" "\" "\x" "\ud83d" "\ud83d\ude00" [] {} [[1]]"#;

struct Writer {
    rng: Rng,
    /// One choice in this many departs from the feed's habit.
    rarity: u32,
    space: &'static str,
}

impl Writer {
    fn departs(&mut self) -> bool {
        self.rng.u32(..self.rarity) == 0
    }

    fn space(&mut self) -> &'static str {
        if self.departs() {
            return self.rng.choice(["", " ", "  ", "\t", "\r\n"]).unwrap();
        }
        self.space
    }

    fn digits(&mut self, len_max: usize) -> String {
        let len = self.rng.usize(1..=len_max);
        (0..len).map(|_| self.rng.digit(10)).collect()
    }

    /// Its parts end at every place in a pair of blocks, and beyond.
    fn number(&mut self) -> String {
        let sign = if self.rng.bool() { "-" } else { "" };
        let len_max = self.rng.choice([2, 8, 36]).unwrap();
        let whole = self.digits(len_max);
        if self.rng.bool() {
            return format!("{sign}1{whole}");
        }
        let whole = if self.rng.bool() {
            "0".to_owned()
        } else {
            format!("9{whole}")
        };
        format!("{sign}{whole}.{}", self.digits(len_max))
    }

    fn string(&mut self) -> String {
        let len_max = self.rng.choice([8, 70]).unwrap();
        let mut text = "x".repeat(self.rng.usize(..len_max));
        if self.rng.u8(..4) == 0 {
            let insert = self
                .rng
                .choice(["é", r"\n", r#"\""#, r"\\", r"\u00e9", ",", "}", " !#"]);
            text.insert_str(self.rng.usize(..=text.len()), insert.unwrap());
        }
        format!("\"{text}\"")
    }

    fn value(&mut self, kind: char) -> String {
        if self.departs() {
            let values: Vec<_> = ODD_VALUES.split_whitespace().collect();
            return self.rng.choice(values).unwrap().into();
        }
        match kind {
            _ if self.rng.u8(..10) == 0 => "null".into(),
            's' => self.string(),
            'n' => self.number(),
            'i' => self.rng.i16(..).to_string(),
            'b' => self.rng.bool().to_string(),
            'l' => format!("[{},{}{}]", self.value('n'), self.space(), self.value('i')),
            _ => self.object(&MEMBERS[..2]),
        }
    }

    fn object(&mut self, shape: &[(&str, char)]) -> String {
        let mut shape = shape.to_vec();
        if self.departs() {
            self.rng.shuffle(&mut shape);
        }
        if self.departs() {
            shape.push(shape[self.rng.usize(..shape.len())]);
        }
        shape.retain(|_| !self.departs());
        let member = |(name, kind)| {
            let value = self.value(kind);
            let after = if self.departs() { " " } else { "" };
            format!("{}\"{name}\":{}{value}{after}", self.space(), self.space())
        };
        let members: Vec<_> = shape.into_iter().map(member).collect();
        format!("{{{}}}", members.join(","))
    }

    fn damage(&mut self, text: &mut Vec<u8>) {
        let at = self.rng.usize(..text.len());
        if self.rng.u8(..4) == 0 {
            return text.truncate(at);
        }
        let byte = self.rng.choice(*b"{}[]\",:\\01.e- \t\n\0\x1F\xC3\xFF");
        text.splice(
            at..at + self.rng.usize(..2),
            byte.filter(|_| self.rng.bool()),
        );
    }
}

fn random_settings(rng: &mut Rng, kind: &str) -> Settings {
    let mut settings = settings(&format!("format.type = '{kind}'"), "");
    settings.definition.fields = ddl::fields(FIELDS).unwrap();
    settings.format.flatten = Some(rng.bool());
    if rng.u8(..4) == 0 {
        settings.definition.unknown_fields = UnknownFields::Reject;
    }
    if rng.u8(..4) == 0 {
        settings.limits.record_bytes = rng.usize(40..300);
    }
    if rng.u8(..8) == 0 {
        settings.limits.nesting = rng.usize(1..4);
    }
    settings
}

fn random_messages(rng: &mut Rng, has_features: bool) -> Vec<Vec<u8>> {
    let mut writer = Writer {
        rng: rng.fork(),
        rarity: rng.choice([5, 50, 500]).unwrap(),
        space: rng.choice(["", "", " ", "\n    "]).unwrap(),
    };
    let mut shape = MEMBERS.to_vec();
    rng.shuffle(&mut shape);
    shape.truncate(rng.usize(1..=shape.len()));
    let records_max = rng.choice([1, 1, 5, 200]).unwrap();
    let mut message = |_| {
        let mut text = Vec::new();
        for index in 0..rng.usize(1..=records_max) {
            let mut record = writer.object(&shape);
            if has_features {
                record = format!(r#"{{"geometry":null,"properties":{record}}}"#);
            }
            let mut record = record.into_bytes();
            if writer.departs() {
                writer.damage(&mut record);
            }
            if index > 0 {
                text.push(b'\n');
            }
            text.extend(record);
        }
        text
    };
    (0..3 + 60 / records_max).map(&mut message).collect()
}

#[test]
fn generated_feeds_read_the_same_without_shortcuts() {
    for seed in 0..600 {
        let mut rng = Rng::with_seed(seed);
        let has_features = rng.u8(..5) == 0;
        let settings = random_settings(&mut rng, if has_features { "geojson" } else { "json" });
        let messages = random_messages(&mut rng, has_features);
        let messages: Vec<_> = messages.iter().map(Vec::as_slice).collect();
        twin::assert_json_shortcuts_agree(&settings, &messages, rng.usize(50..5000));
    }
}

#[test]
fn generated_records_read_as_serde_reads_them() {
    let mut writer = Writer {
        rng: Rng::with_seed(1),
        rarity: 20,
        space: "",
    };
    for _ in 0..5000 {
        twin::assert_json_agreement(writer.object(&MEMBERS[..4]).as_bytes());
    }
}

#[test]
fn a_record_ends_with_its_message_and_at_the_limit() {
    let record = br#"{"s":"text","n":-12.5,"l":[1,true],"b":null,"i":123}"#;
    let mut settings = settings("format.type = 'json'", "");
    settings.definition.fields = ddl::fields(FIELDS).unwrap();
    for len in 1..record.len() {
        let (head, tail) = record.split_at(len);
        twin::assert_json_shortcuts_agree(&settings, &[record, head, tail, record], len);

        let mut settings = settings.clone();
        settings.limits.record_bytes = len;
        twin::assert_json_shortcuts_agree(&settings, &[record, record], len);
    }
}

#[test]
fn known_names_are_read_after_ever_new_ones_have_been_forgotten() {
    let settings = settings("format.type = 'json'", "n:int");
    let record = |n| format!("{{\"name {n}\":0,\"n\":{n}}}");
    let records: Vec<_> = (0..50_000).map(record).collect();
    let wanted: Vec<_> = (0..50_000).map(|n| n.to_string()).collect();
    assert_eq!(decode(&settings, &records).rows, wanted);
}
