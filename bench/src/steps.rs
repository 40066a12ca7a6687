//! Measures parsing together with a feed's steps, from memory and on one core.

use std::path::Path;

use geosluice::plan::{Overrides, Plan};
use geosluice::runtime::events::Events;
use geosluice::runtime::parcel::Manifest;
use geosluice::runtime::step::{Passage, Step};
use geosluice_parse::Decoder;

use crate::Result;
use crate::parse::{best_pass, decode_all};

/// `without_steps` is the time of parsing alone. It is taken just before, so that a slow moment of the machine hits both.
pub fn measure(feed: &Path, text: &[u8]) -> Result<serde_json::Value> {
    let plan = Plan::load(Some(feed), &Overrides::default())?;
    let mut decoder = plan.decoding.decoder()?;
    let mut steps = plan.build_steps()?.shared.steps;
    let without_steps = time(&mut decoder, &mut [], text)?;
    let mut result = time(&mut decoder, &mut steps, text)?;
    result["without_steps"] = without_steps["seconds"].clone();
    Ok(result)
}

fn time(
    decoder: &mut Decoder,
    steps: &mut [Box<dyn Step>],
    text: &[u8],
) -> Result<serde_json::Value> {
    let manifest = Manifest::default();
    best_pass(|each| {
        decode_all(decoder, text, |decoded| {
            let mut passage = Passage::new(Events::new(decoded, &manifest));
            while let Some(mut events) = passage.next_piece(steps)? {
                each(events.columns());
                if let Some(reject) = events.take_rejects().pop() {
                    return Err(reject.fault.reason.into());
                }
            }
            Ok(())
        })
    })
}
