//! Refuses a start that would leave rows out of a sink, or write them twice. `seek` is the way past each refusal.

use std::sync::Arc;

use crate::config::Feed;
use crate::error::{Error, Result};
use crate::kafka::through_failover;
use crate::position::Positions;
use crate::sink::{self, Holdings};
use crate::source::kafka::{Located, Memory, Plan, Topics};

pub fn load_memory(feed: &Feed, topics: &Topics) -> Result<Arc<Memory>> {
    Memory::load(feed, topics, sink::address(feed)?).map(Arc::new)
}

/// `holdings` are those of a sink that keeps positions. Returns where each partition stands.
pub fn check_start(feed: &Feed, plan: &Plan, holdings: Option<&Holdings>) -> Result<Vec<Located>> {
    let stored = holdings
        .map(|holdings| holdings.own.clone())
        .unwrap_or_default();
    for topic in &plan.topics.names {
        match holdings {
            Some(holdings) => check_store(feed, plan, holdings, topic)?,
            None => check_group(feed, plan, topic)?,
        }
    }
    let all = locate_all(plan, &stored)?;
    plan.refuse_losses(&all)?;
    Ok(all)
}

pub fn locate_all(plan: &Plan, stored: &Positions) -> Result<Vec<Located>> {
    through_failover(|| plan.locate(&plan.topics.partitions, stored))
}

fn has_topic(positions: &Positions, topic: &str) -> bool {
    positions.keys().any(|partition| *partition.topic == *topic)
}

fn check_store(feed: &Feed, plan: &Plan, holdings: &Holdings, topic: &str) -> Result<()> {
    let has_position = has_topic(&holdings.own, topic);
    let was_emptied = !has_position && plan.memory.has_delivered(topic);
    if holdings.is_replaced || was_emptied {
        return Err(Error::Failed(format!(
            "the table or folder that this feed filled has been dropped or replaced. To fill it again, run \
             `{} earliest`; to go on without the earlier rows, run `{}`",
            feed.seek_command(),
            plan.seek_to(&locate_all(plan, &holdings.own)?)
        )));
    }
    if has_position {
        return Ok(());
    }
    for (name, positions) in &holdings.others {
        let mut positions = positions.clone();
        // A topic of the same name on another cluster is another source.
        positions.retain(|at, position| {
            *at.topic == *topic && !plan.topics.is_of_another(topic, &position.topic_id)
        });
        if !positions.is_empty() {
            positions.extend(holdings.own.clone());
            return refuse_second_load(feed, plan, topic, name, &positions);
        }
    }
    Ok(())
}

/// A topic does not say who filled it, so only the state folder can.
fn check_group(feed: &Feed, plan: &Plan, topic: &str) -> Result<()> {
    if has_topic(&plan.memory.positions(), topic) {
        return Ok(());
    }
    match plan.memory.predecessor(feed, &plan.topics, topic) {
        Some((name, positions)) => refuse_second_load(feed, plan, topic, &name, &positions),
        None => Ok(()),
    }
}

fn refuse_second_load(
    feed: &Feed,
    plan: &Plan,
    topic: &str,
    other: &str,
    positions: &Positions,
) -> Result<()> {
    Err(Error::Failed(format!(
        "this feed has no position in the topic `{topic}`, which the feed `{other}` has already sent to the same \
         sink. To go on where that one stopped, run `{}`; to write the rows again, run `{} earliest`",
        plan.seek_to(&locate_all(plan, positions)?),
        feed.seek_command()
    )))
}
