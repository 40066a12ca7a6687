//! What Java 17 and 25 write in each locale, from the tables that `scripts/tables/locales.py` makes.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use super::embedded::inflate;
use crate::definition::Field;
use crate::settings::{SettingError, Settings};

static FACTS: LazyLock<String> =
    LazyLock::new(|| inflate(include_bytes!("../../data/locales.tsv.gz")));

/// One way in which a locale writes numbers.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct NumberForm {
    pub decimal: char,
    pub group: char,
    pub zero: char,
    /// The digits in each group but the last: 3, or 2 in India.
    pub group_len: usize,
    pub exponent: String,
}

/// Names, each with what it stands for, counted from 0.
pub(crate) type Names = Vec<(String, u32)>;

/// The names that some zones share: long and short for standard time, then for daylight time.
#[derive(Debug)]
pub(crate) struct ZoneNames {
    pub names: [String; 4],
    pub ids: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Locale {
    tag: String,
    pub numbers: Vec<NumberForm>,
    pub months: Names,
    pub weekdays: Names,
    pub halves: Names,
    pub eras: Names,
    /// Monday is 1.
    pub first_weekday: u32,
    pub first_week_days: u32,
    /// What its calendar adds to the year: 543 in Thailand.
    pub year_offset: u32,
    pub is_day_first: bool,
    zones: OnceLock<Vec<ZoneNames>>,
}

/// The facts of one locale, each as its kind and values.
fn facts<'a>(table: &'a str, tag: &str) -> Vec<Vec<&'a str>> {
    let own = table
        .lines()
        .filter_map(|line| line.strip_prefix(tag)?.strip_prefix('\t'));
    own.flat_map(|fact| match fact.strip_prefix("as\t") {
        Some(other) => facts(table, other),
        None => vec![fact.split('\t').collect()],
    })
    .collect()
}

impl Locale {
    pub fn english() -> Arc<Self> {
        Self::find("en-US").expect("the table has English")
    }

    /// The field's own locale or else the feed's, if either is set.
    pub fn of(
        field: &Field,
        key: &str,
        settings: &Settings,
    ) -> Result<Option<Arc<Self>>, SettingError> {
        let Some(name) = field.locale.as_ref().or(settings.format.locale.as_ref()) else {
            return Ok(None);
        };
        let key = format!(
            "{}.locale",
            if field.locale.is_some() {
                key
            } else {
                "format"
            }
        );
        let unknown = format!(
            "unknown locale `{name}`; use a language and a country, such as de-DE or en-GB"
        );
        Self::find(name)
            .map(Some)
            .ok_or_else(|| SettingError::new(key, unknown))
    }

    pub fn find(name: &str) -> Option<Arc<Self>> {
        static LOADED: LazyLock<Mutex<HashMap<String, Arc<Locale>>>> =
            LazyLock::new(Mutex::default);
        let name = name.trim().to_lowercase().replace('_', "-");
        // Java wrote these two under their old codes until version 17.
        let tag = match name.split_at_checked(2) {
            Some(("iw", rest)) => format!("he{rest}"),
            Some(("in", rest)) if !rest.starts_with(char::is_alphabetic) => format!("id{rest}"),
            _ => name,
        };
        let mut loaded = LOADED.lock().unwrap();
        if !loaded.contains_key(&tag) {
            loaded.insert(tag.clone(), Arc::new(Self::load(&tag)?));
        }
        loaded.get(&tag).cloned()
    }

    fn load(tag: &str) -> Option<Self> {
        let mut locale = Self {
            tag: tag.to_owned(),
            ..Self::default()
        };
        for fact in facts(&FACTS, tag) {
            let character = |at: usize| fact.get(at)?.chars().next();
            let number = |at: usize| fact.get(at)?.parse::<u32>().ok();
            let name = || Some((fact.get(2)?.to_string(), number(1)?));
            match fact[0] {
                "number" => locale.numbers.push(NumberForm {
                    decimal: character(1)?,
                    group: character(2)?,
                    zero: character(3)?,
                    group_len: number(4)? as usize,
                    exponent: fact.get(5)?.to_string(),
                }),
                "calendar" => {
                    (locale.first_weekday, locale.first_week_days) = (number(1)?, number(2)?);
                    (locale.year_offset, locale.is_day_first) = (number(3)?, number(4)? == 1);
                }
                "month" => locale.months.push(name()?),
                "weekday" => locale.weekdays.push(name()?),
                "half" => locale.halves.push(name()?),
                _ => locale.eras.push(name()?),
            }
        }
        (!locale.numbers.is_empty()).then_some(locale)
    }

    /// In Java's order of search.
    pub fn zones(&self) -> &[ZoneNames] {
        self.zones.get_or_init(|| {
            let table = inflate(include_bytes!("../../data/zones.tsv.gz"));
            let lists: Vec<_> = table
                .lines()
                .map_while(|line| line.strip_prefix("*\tids\t"))
                .collect();
            let zone = |fact: Vec<&str>| {
                let ids = lists[fact[5].parse::<usize>().ok()?]
                    .split(' ')
                    .map(str::to_owned)
                    .collect();
                Some(ZoneNames {
                    names: std::array::from_fn(|at| fact[at + 1].to_owned()),
                    ids,
                })
            };
            facts(&table, &self.tag)
                .into_iter()
                .filter_map(zone)
                .collect()
        })
    }

    /// The value of an ASCII digit, or of one of the locale's own.
    pub fn digit(&self, character: char) -> Option<u32> {
        let own = |form: &NumberForm| {
            u32::from(character)
                .checked_sub(form.zero.into())
                .filter(|&value| value < 10)
        };
        character
            .to_digit(10)
            .or_else(|| self.numbers.iter().find_map(own))
    }
}
