//! Decides how many of a column's values must fit a type for the column to get that type.

/// Whether more than 99% fit. A few bad values should become rejects, not make a column text.
pub(super) fn is_nearly_all(fitting: usize, total: usize) -> bool {
    fitting > 0 && (total - fitting) * 100 < total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_bad_value_is_tolerated_only_among_more_than_a_hundred() {
        assert!(is_nearly_all(100, 101));
        assert!(!is_nearly_all(99, 100));
        assert!(!is_nearly_all(0, 0));
    }
}
