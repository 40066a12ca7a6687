//! Exact decimal numbers. Each is an `i128` of digits, and its *scale* says how many are after the point.

pub const PRECISION_MAX: u8 = 38;

/// Whether the digits number at most `precision`.
pub fn fits(digits: i128, precision: u8) -> bool {
    digits.unsigned_abs() < 10u128.pow(precision.into())
}

/// The same number with another scale. A half is rounded away from zero.
pub fn rescale(digits: i128, from: i64, to: i64) -> Option<i128> {
    let power = u32::try_from(from.abs_diff(to))
        .ok()
        .and_then(|exponent| 10i128.checked_pow(exponent));
    if to >= from && digits != 0 {
        return digits.checked_mul(power?);
    }
    let Some(power) = power else {
        return Some(0);
    };
    let is_rounded_up = 2 * (digits % power).unsigned_abs() >= power.unsigned_abs();
    Some(digits / power + digits.signum() * i128::from(is_rounded_up))
}

/// Reads text such as `-1.25` or `1e3`, and rounds it to `scale`. A half is rounded away from zero.
pub fn parse(text: &str, scale: i64) -> Option<i128> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let exponent: i32 = exponent.parse().ok()?;
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|byte| byte.is_ascii_digit()) {
        return None;
    }

    let Ok(kept) = usize::try_from(whole.len() as i64 + i64::from(exponent) + scale) else {
        return Some(0);
    };
    let mut value: i128 = 0;
    for digit in digits().take(kept) {
        value = value.checked_mul(10)?.checked_add((digit - b'0').into())?;
    }
    if digits().nth(kept).is_some_and(|digit| digit >= b'5') {
        value = value.checked_add(1)?;
    }
    let missing_zeros = kept.saturating_sub(whole.len() + fraction.len());
    let value = rescale(value, 0, missing_zeros as i64)?;
    Some(if mantissa.starts_with('-') {
        -value
    } else {
        value
    })
}

/// The nearest double.
pub fn to_double(digits: i128, scale: i64) -> f64 {
    // Where both sides are exact, only the division rounds.
    if digits.unsigned_abs() < 1 << 53 && (0..=18).contains(&scale) {
        return digits as i64 as f64 / 10i64.pow(scale as u32) as f64;
    }
    format!("{digits}e{}", -scale)
        .parse()
        .expect("this is a number")
}

pub fn to_text(digits: i128, scale: u8) -> String {
    let scale = usize::from(scale);
    let sign = if digits < 0 { "-" } else { "" };
    let mut text = format!("{sign}{:0width$}", digits.unsigned_abs(), width = scale + 1);
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    text
}
