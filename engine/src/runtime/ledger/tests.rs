use super::*;
use crate::runtime::position::{FeedPosition, Position};
use crate::runtime::sink::PositionStore;

const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn sink(interval_seconds: u64) -> SinkPolicy {
    SinkPolicy {
        interval: seconds(interval_seconds),
        store: PositionStore::Source,
    }
}

fn partition() -> Partition {
    Partition::new("t", 0)
}

fn starts() -> Vec<Start> {
    vec![Start {
        partition: partition(),
        position: Position::at(0),
        end: None,
    }]
}

fn positions(next: i64) -> FeedPositions {
    FeedPositions::from([(partition(), FeedPosition::from(Position::at(next)))])
}

fn actions(ledger: &mut Ledger, now: Duration) -> Vec<Action> {
    std::iter::from_fn(|| ledger.poll(now)).collect()
}

/// A ledger that has ordered the claim of one partition.
fn claiming(sinks: &[SinkPolicy]) -> Ledger {
    let mut ledger = Ledger::new(Policy {
        sinks: sinks.to_vec(),
        drain_timeout: DRAIN_TIMEOUT,
        commit_after_silence: None,
        can_retry: true,
        has_state: false,
    });
    ledger.assigned(vec![partition()], seconds(0));
    assert_eq!(
        actions(&mut ledger, seconds(0)),
        [Action::Claim(vec![partition()])]
    );
    ledger
}

/// A ledger that has read one parcel at the time 0.
fn reading(sinks: &[SinkPolicy]) -> Ledger {
    let mut ledger = claiming(sinks);
    ledger.claimed(0, starts(), &[], FeedPositions::new());
    actions(&mut ledger, seconds(0));
    assert!(ledger.is_reading());
    ledger.read(seconds(0));
    assert_eq!(actions(&mut ledger, seconds(0)), []);
    ledger
}

#[test]
fn each_sink_commits_at_its_own_interval() {
    let mut ledger = reading(&[sink(60), sink(1)]);
    assert_eq!(ledger.wake_at(), Some(seconds(1)));
    assert_eq!(actions(&mut ledger, seconds(1)), [Action::Checkpoint(1)]);
    ledger.committed(0, FeedPositions::new());
    assert_eq!(actions(&mut ledger, seconds(59)), []);
    assert_eq!(actions(&mut ledger, seconds(60)), [Action::Checkpoint(0)]);
}

#[test]
fn nothing_is_read_before_a_new_start_is_committed_and_acknowledged() {
    let mut ledger = claiming(&[sink(60)]);
    ledger.claimed(0, starts(), &[0], FeedPositions::new());
    assert!(actions(&mut ledger, seconds(0)).contains(&Action::Checkpoint(0)));
    ledger.committed(0, positions(0));
    assert_eq!(
        actions(&mut ledger, seconds(0)),
        [Action::Acknowledge(positions(0))]
    );
    assert!(!ledger.is_reading());

    assert_eq!(ledger.acknowledged(true, seconds(0)), positions(0));
    actions(&mut ledger, seconds(0));
    assert!(ledger.is_reading());
}

#[test]
fn a_sink_that_stores_its_start_does_not_wait_for_the_source() {
    let storing = SinkPolicy {
        store: PositionStore::Sink,
        ..sink(60)
    };
    let mut ledger = claiming(&[storing]);
    ledger.claimed(0, starts(), &[0], FeedPositions::new());
    actions(&mut ledger, seconds(0));
    assert!(!ledger.is_reading());
    ledger.committed(0, positions(0));
    actions(&mut ledger, seconds(0));
    assert!(ledger.is_reading());
}

#[test]
fn a_drain_commits_transactions_last_and_acknowledges_nothing() {
    let transactional = SinkPolicy {
        store: PositionStore::Transaction,
        ..sink(60)
    };
    let mut ledger = reading(&[transactional, sink(60)]);
    ledger.stop(seconds(1));
    assert_eq!(actions(&mut ledger, seconds(1)), [Action::Checkpoint(1)]);
    ledger.committed(0, positions(5));
    assert_eq!(actions(&mut ledger, seconds(1)), [Action::Checkpoint(0)]);
    ledger.committed(0, FeedPositions::new());
    assert_eq!(
        actions(&mut ledger, seconds(1)),
        [Action::Exit { in_time: true }]
    );
}

#[test]
fn a_revocation_is_answered_at_its_deadline_if_a_sink_stalls() {
    let mut ledger = reading(&[sink(60)]);
    ledger.revoked(vec![partition()], seconds(0));
    assert_eq!(actions(&mut ledger, seconds(0)), [Action::Checkpoint(0)]);
    assert_eq!(actions(&mut ledger, DRAIN_TIMEOUT - seconds(1)), []);
    assert_eq!(
        actions(&mut ledger, DRAIN_TIMEOUT),
        [Action::Abort, Action::Unassign(vec![partition()])]
    );

    // The stalled sink's answer belongs to the epoch before.
    ledger.committed(0, positions(5));
    assert_eq!(actions(&mut ledger, DRAIN_TIMEOUT), []);
}

#[test]
fn failures_of_one_sink_do_not_put_off_the_commit_of_another() {
    let mut ledger = reading(&[sink(60)]);
    ledger.failed(0, seconds(50));
    assert_eq!(
        actions(&mut ledger, seconds(55)),
        [Action::Abort, Action::Claim(vec![partition()])]
    );
    ledger.claimed(1, starts(), &[], FeedPositions::new());
    assert_eq!(actions(&mut ledger, seconds(55)), [Action::Seek(starts())]);
    ledger.read(seconds(55));
    assert_eq!(actions(&mut ledger, seconds(60)), [Action::Checkpoint(0)]);
}
