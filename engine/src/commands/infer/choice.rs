//! Picks the best of several candidates, and picks none where two are equally good.

pub enum Choice<Candidate> {
    None,
    One(Candidate),
    Tie(Vec<Candidate>),
}

/// Candidates that `agree` would give the same result, so the first of them will do.
pub fn choose<Candidate, Rank: Ord>(
    mut candidates: Vec<Candidate>,
    rank: impl Fn(&Candidate) -> Rank,
    agree: impl Fn(&Candidate, &Candidate) -> bool,
) -> Choice<Candidate> {
    let Some(best) = candidates.iter().map(&rank).max() else {
        return Choice::None;
    };
    candidates.retain(|candidate| rank(candidate) == best);
    if candidates[1..]
        .iter()
        .all(|other| agree(&candidates[0], other))
    {
        return Choice::One(candidates.swap_remove(0));
    }
    Choice::Tie(candidates)
}

/// The names in backticks, with commas between them.
pub fn listed(names: impl Iterator<Item = String>) -> String {
    let quoted: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    quoted.join(", ")
}
