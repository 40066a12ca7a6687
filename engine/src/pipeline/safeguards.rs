//! Refuses a start that would leave rows out of a sink, or write them twice. `seek` is the way past each refusal.

use std::sync::Arc;

use crate::config::{Feed, SinkType};
use crate::connectors::kafka::source::{Located, Memory, Plan, Topics};
use crate::error::{Error, Result};
use crate::runtime::position::{Partition, Position, Positions};
use crate::sink::{self, Holdings};
use crate::support::retry::retry_through_failover;

pub fn load_memory(feed: &Feed, topics: &Topics) -> Result<Arc<Memory>> {
    Memory::load(feed, topics, sink::address(feed)?).map(Arc::new)
}

/// `holdings` are those of a sink that keeps positions. Returns where each partition stands.
pub fn check_start(feed: &Feed, plan: &Plan, holdings: Option<&Holdings>) -> Result<Vec<Located>> {
    let stored = sink::stored_positions(holdings);
    match holdings {
        Some(holdings) => check_rows_remain(feed, plan, holdings)?,
        None => check_no_gap(plan)?,
    }
    if let Some(Predecessor {
        name,
        topic,
        mut positions,
    }) = predecessor(feed, plan, holdings)
    {
        positions.extend(stored);
        return Err(Error::Failed(format!(
            "this feed has no position in the topic `{topic}`, which the feed `{name}` has already sent to the same \
             sink. To go on where that one stopped, run `{}`; to write the rows again, run `{} earliest`",
            plan.seek_to(&locate_all(plan, &positions)?),
            feed.seek_command()
        )));
    }
    let all = locate_all(plan, &stored)?;
    plan.refuse_losses(&all)?;
    Ok(all)
}

pub fn locate_all(plan: &Plan, stored: &Positions) -> Result<Vec<Located>> {
    retry_through_failover(|| plan.locate(&plan.topics.partitions, stored))
}

fn has_topic(positions: &Positions, topic: &str) -> bool {
    positions.keys().any(|partition| *partition.topic == *topic)
}

fn check_rows_remain(feed: &Feed, plan: &Plan, holdings: &Holdings) -> Result<()> {
    let has_forgotten =
        |topic: &String| !has_topic(&holdings.own, topic) && plan.memory.has_delivered(topic);
    if holdings.is_replaced || plan.topics.names.iter().any(has_forgotten) {
        let place = match &feed.sink.path {
            Some(path) if feed.sink.kind == SinkType::Geoparquet => {
                format!("folder {}", path.display())
            }
            _ => format!("table `{}`", feed.sink.table.as_deref().unwrap_or_default()),
        };
        return Err(Error::Failed(format!(
            "the {place} that this feed filled has been dropped or replaced. To fill it again, run \
             `{} earliest`; to go on without the earlier rows, run `{}`",
            feed.seek_command(),
            plan.seek_to(&locate_all(plan, &holdings.own)?)
        )));
    }
    Ok(())
}

/// Two feeds of one name that take turns would each miss what the other has read.
fn check_no_gap(plan: &Plan) -> Result<()> {
    let left_at = &plan.memory.before_other_sink;
    let has_moved_on = |(partition, left): (&Partition, &Position)| {
        plan.in_group
            .get(partition)
            .is_some_and(|now| now.next > left.next && now.topic_id == left.topic_id)
    };
    let is_back = |topic: &String| plan.memory.has_delivered(topic);
    if plan.topics.names.iter().all(is_back) || !left_at.iter().any(has_moved_on) {
        return Ok(());
    }
    Err(Error::Failed(format!(
        "since this sink was last written, the group has moved on with another sink; two feeds each need their own name \
         and source.group_id. To give this sink the records in between, run `{}`; to leave them out, run `{}`",
        plan.seek_to(&locate_all(plan, left_at)?),
        plan.seek_to(&locate_all(plan, &Positions::new())?)
    )))
}

/// Another feed that has sent a topic to the same sink, where this feed has no position.
pub struct Predecessor {
    name: String,
    topic: String,
    /// In every topic of which that is so.
    pub positions: Positions,
}

pub fn predecessor(feed: &Feed, plan: &Plan, holdings: Option<&Holdings>) -> Option<Predecessor> {
    let mut first = None;
    for topic in &plan.topics.names {
        if let Some((name, positions)) = predecessor_in(feed, plan, holdings, topic) {
            let new = Predecessor {
                name,
                topic: topic.clone(),
                positions: Positions::new(),
            };
            first.get_or_insert(new).positions.extend(positions);
        }
    }
    first
}

fn predecessor_in(
    feed: &Feed,
    plan: &Plan,
    holdings: Option<&Holdings>,
    topic: &str,
) -> Option<(String, Positions)> {
    let Some(holdings) = holdings else {
        if has_topic(&plan.memory.positions(), topic) {
            return None;
        }
        // A topic does not say who filled it, so only the state folder can.
        return plan.memory.predecessor(feed, &plan.topics, topic);
    };
    if has_topic(&holdings.own, topic) {
        return None;
    }
    holdings.others.iter().find_map(|(name, positions)| {
        let mut positions = positions.clone();
        // A topic of the same name on another cluster is another source.
        positions.retain(|at, position| {
            *at.topic == *topic && !plan.topics.is_of_another(topic, &position.topic_id)
        });
        (!positions.is_empty()).then(|| (name.clone(), positions))
    })
}
