use crate::support::{read, refusal, settings};

fn time(pattern: &str, more: &str, text: &str) -> Result<String, String> {
    read(
        &format!("date_format = \"{pattern}\"\n{more}"),
        "timestamp",
        text,
    )
}

#[test]
fn grouping_counts_only_in_its_place() {
    let number = |locale: &str, text| read(&format!("locale = '{locale}'"), "double", text).ok();
    for (locale, text, value) in [
        ("de_DE", "1.234.567,5", "1234567.5"),
        ("de-DE", "-1.234", "-1234"),
        ("de-DE", "1,5E3", "1500"),
        ("de-AT", "1 234,5", "1234.5"),
        ("de-CH", "1'234.5", "1234.5"),
        ("en-IN", "12,34,567.5", "1234567.5"),
        ("en-IN", "1,234,567", "1234567"),
        ("sv-SE", "−1\u{A0}000", "-1000"),
        ("ar-EG", "\u{61C}-١٢٫٥", "-12.5"),
    ] {
        assert_eq!(
            number(locale, text).as_deref(),
            Some(value),
            "{text} in {locale}"
        );
    }
    for text in [
        "8.25",
        "0.500",
        "1.23.456",
        "1234.567",
        ".123",
        "1.234.",
        "1,234.567",
        "1 234",
    ] {
        assert_eq!(number("de-DE", text), None, "{text}");
    }
    assert_eq!(number("en-US", "12,34,567"), None);
}

#[test]
fn where_java_is_silently_wrong_the_reading_differs() {
    assert_eq!(
        time("yyyy-MM-dd ss.SSS", "", "2020-01-02 03.5").unwrap(),
        "2020-01-02T00:00:03.500"
    );
    assert!(
        time("dd.MM.yyyy", "", "01.02.19")
            .unwrap_err()
            .contains("date_format")
    );
    assert!(time("d.M.yy", "", "1.2.5").is_err());
    assert!(time("yyyy-MM-dd", "", "2020-01-02 03:04").is_err());
    assert_eq!(
        time("yyyy-MM-dd HH z", "", "2005-07-01 12 MSD").unwrap(),
        "2005-07-01T08:00:00"
    );
}

#[test]
fn a_short_year_starts_eighty_years_back() {
    assert_eq!(
        time("dd.MM.yy", "", "01.01.46").unwrap(),
        "1946-01-01T00:00:00"
    );
    assert_eq!(
        time("dd.MM.yy", "", "31.12.45").unwrap(),
        "2045-12-31T00:00:00"
    );
    assert_eq!(
        time("dd.MM.yyyy", "locale = 'th-TH'", "01.02.2563").unwrap(),
        "2020-02-01T00:00:00"
    );
}

#[test]
fn epochs_are_exact() {
    assert_eq!(
        time("epoch_seconds", "", "-1.5").unwrap(),
        "1969-12-31T23:59:58.500"
    );
    assert_eq!(
        time("epoch_millis", "", "86400001").unwrap(),
        "1970-01-02T00:00:00.001"
    );
    assert_eq!(
        time("epoch_micros", "", "7").unwrap(),
        "1970-01-01T00:00:00.000007"
    );
    assert!(
        time("epoch_seconds", "", "1577836799000")
            .unwrap_err()
            .contains("date_format")
    );
}

#[test]
fn a_faulty_setting_is_refused_with_its_mend() {
    for (setting, mend) in [
        ("date_format = 'YYYY-MM-dd'", "use yyyy"),
        ("date_format = 'yyyy-mm-dd HH:mm'", "use MM"),
        ("date_format = 'yyyy-MM-dd HH:MM'", "use mm"),
        ("date_format = 'yyyy-MM-dd HH:mm:SS'", "use ss"),
        ("date_format = 'yyyy-MM-DD'", "use dd"),
        ("date_format = 'yyyy-MM-dd hh:mm'", "use HH"),
        ("date_format = 'yyyy-MM-ddTHH'", "quote it as 'T'"),
        ("date_format = '%Y-%m-%d'", "strftime"),
        ("locale = 'en-UK'", "en-UK"),
        ("time_zone = 'Europe/Berln'", "Europe/Berln"),
    ] {
        let refusal = refusal(&settings(&format!("[format]\n{setting}"), "v:string"));
        assert!(refusal.contains(mend), "{refusal}");
    }
}
