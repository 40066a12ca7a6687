//! Finds the field of a sample that says which thing an event is about.

use std::collections::{HashMap, HashSet};

use geosluice_parse::Type;

use super::choice::{Choice, choose};
use super::leaf::Leaf;
use super::position::ELSEWHERE;
use super::words::{Words, is_among};

/// Names that identify one thing wherever they are used, with nothing between their words.
const IDENTIFIERS: &str = "mmsi icao24 icao hex imei vin deveui individuallocalidentifier";
/// Names that mostly do, but may change or be missing.
const LABELS: &str = "callsign plate licenseplate registration imo serial serialnumber tid vid veh ident flight from";

/// What is tracked.
const THINGS: &str = "vehicle vessel device sensor flight aircraft truck bus ship boat car taxi train tram bike scooter \
                      drone asset unit tracker trailer container animal tag node station buoy platform object entity user driver";
/// Many vehicles may have one of these in common.
const SHARED: &str = "user driver trailer station sensor";
const ID_WORDS: &str = "id identifier no nr num number ref uid uuid key code";

struct Candidate<'a> {
    leaf: &'a Leaf,
    /// How surely its name is that of a track's id.
    standing: u8,
}

/// An id that repeats is a track's. One that does not may be each message's own.
pub fn choose_track(leaves: &[Leaf]) -> Choice<&Leaf> {
    let mut candidates = Vec::new();
    for leaf in leaves {
        let may_be_id = matches!(
            leaf.kind,
            Type::String | Type::Short | Type::Integer | Type::Long | Type::Double
        );
        if may_be_id && !Words::of(leaf.parent()).has_any(ELSEWHERE) {
            candidates.extend(standing(leaf).map(|standing| Candidate { leaf, standing }));
        }
    }
    let has_sure_name = candidates.iter().any(|candidate| candidate.standing >= 3);
    let rank = |candidate: &Candidate| {
        let leaf = candidate.leaf;
        let ids = leaf.texts().filter(|&text| text != "0");
        let count = ids.clone().count();
        let distinct = ids.collect::<HashSet<_>>().len();
        // A name such as `vehicle` with one value throughout may be a kind, and not an id.
        let is_kind = distinct == 1 && candidate.standing < 3;
        let is_shared = has_sure_name && leaf.words().has_any(SHARED);
        let repeats = 10 * distinct <= 9 * count && !is_kind && !is_shared;
        let is_filled = 10 * count >= 7 * leaf.values.len();
        (is_filled, repeats, distinct > 1, candidate.standing)
    };
    match choose(candidates, rank, |one, other| {
        group_alike(one.leaf, other.leaf)
    }) {
        Choice::None => Choice::None,
        Choice::One(candidate) => Choice::One(candidate.leaf),
        Choice::Tie(tied) => Choice::Tie(tied.iter().map(|candidate| candidate.leaf).collect()),
    }
}

fn standing(leaf: &Leaf) -> Option<u8> {
    let own = leaf.own_words();
    let name = own.joined();
    let is_id = own.are_all(ID_WORDS) && !own.is_empty();
    let is_thing_s_id = |thing: &str| {
        name.strip_prefix(thing)
            .is_some_and(|rest| is_among(rest, ID_WORDS))
    };
    let is_thing_s_name = |thing: &str| {
        name.strip_prefix(thing)
            .is_some_and(|rest| is_among(rest, "name label"))
    };
    let is_lesser = leaf.words().has_any(SHARED);
    let is_in_thing = Words::of(leaf.parent())
        .iter()
        .next_back()
        .is_some_and(|word| is_among(word, THINGS));
    let things = || THINGS.split_whitespace();
    if name == "trackid" {
        Some(4)
    } else if is_among(&name, IDENTIFIERS) || (is_id && is_in_thing) || things().any(is_thing_s_id)
    {
        Some(if is_lesser { 2 } else { 3 })
    } else if is_among(&name, LABELS)
        || (is_among(&name, THINGS) && name != "unit")
        || things().any(is_thing_s_name)
    {
        Some(if is_lesser { 1 } else { 2 })
    } else if !own.has_any(ELSEWHERE) && things().any(|thing| name.ends_with(&format!("{thing}id")))
    {
        Some(2)
    } else if is_among(&name, "id uid")
        && !Words::of(leaf.parent()).has_any("trip message event source header")
    {
        Some(1)
    } else {
        None
    }
}

/// Whether both put the same events together.
fn group_alike(one: &Leaf, other: &Leaf) -> bool {
    let mut forward = HashMap::new();
    let mut backward = HashMap::new();
    one.values.iter().zip(&other.values).all(|(own, others)| {
        *forward.entry(own).or_insert(others) == others
            && *backward.entry(others).or_insert(own) == own
    })
}
