//! Knows how Java 17 and 25 write numbers, dates and zone names in each locale.
//!
//! `scripts/tables/locales.py` makes the two embedded tables. Each line of them holds a locale's
//! tag, a kind of fact and the fact's values, separated by tabs. A line of the kind `as` names
//! another locale, whose facts hold for this one too.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use super::embedded::inflate;
use crate::definition::Field;
use crate::settings::{SettingError, Settings};

static LOCALE_TABLE: LazyLock<String> =
    LazyLock::new(|| inflate(include_bytes!("../../data/locales.tsv.gz")));

/// One way in which a locale writes numbers.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct NumberForm {
    /// The decimal mark.
    pub decimal: char,
    /// The mark between groups of digits.
    pub group: char,
    /// The locale's own digit 0, which its other nine digits follow in Unicode.
    pub zero: char,
    /// The digits in each group but the last: 3, or 2 in India.
    pub group_len: usize,
    /// What stands between a number and its exponent, such as `E`.
    pub exponent: String,
}

/// A name of a month, a weekday, an era, or AM or PM. One value may have several names.
#[derive(Debug)]
pub(crate) struct NamedValue {
    pub name: String,
    /// It counts from 0, so that January and Monday are 0.
    pub value: u32,
}

/// The names that a group of time zones shares.
#[derive(Debug)]
pub(crate) struct ZoneNameSet {
    /// The long and the short name of standard time, and then those of daylight time.
    pub names: [String; 4],
    /// The IANA names of the zones.
    pub ids: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Locale {
    /// The language tag in lower case, such as `de-de`.
    tag: String,
    /// There is at least one, and more where the versions of Java differ.
    pub numbers: Vec<NumberForm>,
    pub months: Vec<NamedValue>,
    pub weekdays: Vec<NamedValue>,
    pub am_pm: Vec<NamedValue>,
    pub eras: Vec<NamedValue>,
    /// The day on which a week starts. Monday is 1.
    pub first_weekday: u32,
    /// How many days of a week must be in a year or a month for it to be their week 1.
    pub first_week_days_min: u32,
    /// What its calendar adds to the year: 543 in Thailand.
    pub year_offset: u32,
    /// Its short dates put the day before the month.
    pub is_day_first: bool,
    /// They are loaded on first use, since few patterns need them.
    zones: OnceLock<Vec<ZoneNameSet>>,
}

/// The facts of one locale, each as its kind and then its values.
fn facts<'a>(table: &'a str, tag: &str) -> Vec<Vec<&'a str>> {
    let mut found = Vec::new();
    for line in table.lines() {
        let after_tag = line.strip_prefix(tag);
        let Some(fact) = after_tag.and_then(|rest| rest.strip_prefix('\t')) else {
            continue;
        };
        match fact.strip_prefix("as\t") {
            Some(other_tag) => found.extend(facts(table, other_tag)),
            None => found.push(fact.split('\t').collect()),
        }
    }
    found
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
        if let Some(locale) = Self::find(name) {
            return Ok(Some(locale));
        }
        let table = match field.locale {
            Some(_) => key,
            None => "format",
        };
        let message = format!(
            "unknown locale `{name}`; use a language and a country, such as de-DE or en-GB"
        );
        Err(SettingError::new(format!("{table}.locale"), message))
    }

    /// Looks up a name such as `de-DE` or `de_DE`. Each locale is loaded once for the process.
    pub fn find(name: &str) -> Option<Arc<Self>> {
        static LOADED: LazyLock<Mutex<HashMap<String, Arc<Locale>>>> =
            LazyLock::new(Mutex::default);
        let name = name.trim().to_lowercase().replace('_', "-");
        // Until version 17, Java wrote Hebrew and Indonesian under their old codes.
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
        for fact in facts(&LOCALE_TABLE, tag) {
            locale.add_fact(&fact)?;
        }
        // Every locale in the table has a number form.
        if locale.numbers.is_empty() {
            return None;
        }
        Some(locale)
    }

    fn add_fact(&mut self, fact: &[&str]) -> Option<()> {
        let character = |index: usize| fact.get(index)?.chars().next();
        let number = |index: usize| fact.get(index)?.parse::<u32>().ok();
        let named_value = || {
            Some(NamedValue {
                value: number(1)?,
                name: fact.get(2)?.to_string(),
            })
        };
        match fact[0] {
            "number" => self.numbers.push(NumberForm {
                decimal: character(1)?,
                group: character(2)?,
                zero: character(3)?,
                group_len: number(4)? as usize,
                exponent: fact.get(5)?.to_string(),
            }),
            "calendar" => {
                self.first_weekday = number(1)?;
                self.first_week_days_min = number(2)?;
                self.year_offset = number(3)?;
                self.is_day_first = number(4)? == 1;
            }
            "month" => self.months.push(named_value()?),
            "weekday" => self.weekdays.push(named_value()?),
            "half" => self.am_pm.push(named_value()?),
            _ => self.eras.push(named_value()?),
        }
        Some(())
    }

    /// The names of time zones, in the order in which Java searches them.
    pub fn zones(&self) -> &[ZoneNameSet] {
        self.zones.get_or_init(|| load_zone_names(&self.tag))
    }

    /// The value of an ASCII digit, or of one of the locale's own.
    pub fn digit(&self, character: char) -> Option<u32> {
        if let Some(value) = character.to_digit(10) {
            return Some(value);
        }
        for form in &self.numbers {
            if let Some(value) = u32::from(character).checked_sub(form.zero.into())
                && value < 10
            {
                return Some(value);
            }
        }
        None
    }
}

fn load_zone_names(tag: &str) -> Vec<ZoneNameSet> {
    let table = inflate(include_bytes!("../../data/zones.tsv.gz"));
    // Most locales group the zones alike, so the table starts with each list of zones once.
    let id_lists: Vec<_> = table
        .lines()
        .map_while(|line| line.strip_prefix("*\tids\t"))
        .collect();
    let mut sets = Vec::new();
    // A fact holds its kind, the four names, and the index of its list.
    for fact in facts(&table, tag) {
        let Ok(list_index) = fact[5].parse::<usize>() else {
            continue;
        };
        sets.push(ZoneNameSet {
            names: std::array::from_fn(|index| fact[index + 1].to_owned()),
            ids: id_lists[list_index].split(' ').map(str::to_owned).collect(),
        });
    }
    sets
}
