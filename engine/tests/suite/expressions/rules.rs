//! Rules that Spark's values for single expressions cannot show.

use crate::support::*;

fn filter(condition: &str) -> Ran {
    let site = Site::with_feed(&format!(
        "[format]\ntype = 'json'\nschema = 'id BIGINT, b BOOLEAN, bytes BINARY'\n\
         [[steps]]\ntype = 'filter'\nwhere = \"{condition}\"\n\
         [limits]\nrecord_bytes = 100"
    ));
    site.write(
        "rows.json",
        r#"[{"id":0}, {"id":1,"b":true,"bytes":"YQ=="}]"#,
    );
    site.run("parse --feed feed.toml rows.json")
}

#[test]
fn bytes_are_not_cut_or_joined_as_if_they_were_text() {
    for call in [
        "substring(bytes, 1)",
        "left(bytes, 1)",
        "lpad(bytes, 1)",
        "bytes || bytes",
    ] {
        filter(&format!("{call} = 'a'"))
            .expect(2)
            .says("use decode(value, 'UTF-8')");
    }
    assert_eq!(filter("bytes || '!' = 'a!'").expect(0).ids(), [1]);
}

#[test]
fn a_null_item_takes_no_room_in_an_array() {
    let long = "lpad(id, 60, 'x')";
    let condition = format!("size(array({long}, nullif({long}, lpad(1, 60, 'x')))) = 2");
    assert_eq!(filter(&condition).expect(3).ids(), [1]);
}

#[test]
fn parentheses_do_not_change_which_sides_of_a_filter_are_evaluated() {
    for condition in [
        "b AND 1 / id > 0 AND true",
        "(b AND 1 / id > 0) AND true",
        "true AND (b AND 1 / id > 0)",
    ] {
        assert_eq!(filter(condition).expect(0).ids(), [1]);
    }
}
