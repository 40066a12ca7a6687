//! Measures parsing together with a feed's steps, from memory and on one core.

use std::path::Path;

use geosluice::plan::{Overrides, Plan};
use geosluice::runtime::events::Events;
use geosluice::runtime::parcel::Manifest;
use geosluice::runtime::step::Passage;

use crate::Result;
use crate::parse::{best_pass, decode_all};

pub fn measure(feed: &Path, text: &[u8]) -> Result<serde_json::Value> {
    let plan = Plan::load(Some(feed), &Overrides::default())?;
    let mut decoder = plan.decoding.decoder()?;
    let mut steps = plan.build_steps()?.shared.steps;
    let manifest = Manifest::default();
    best_pass(|each| {
        decode_all(&mut decoder, text, |decoded| {
            let mut passage = Passage::new(Events::new(decoded, &manifest));
            while let Some(mut events) = passage.next_piece(&mut steps)? {
                each(events.columns());
                if let Some(reject) = events.take_rejects().pop() {
                    return Err(reject.fault.reason.into());
                }
            }
            Ok(())
        })
    })
}
