//! Supervises the feeds of a process: starts them, replaces them at a reload, and ends them together.
//!
//! A feed's new run starts only after its old one has ended, so a reload delivers what a stop and a start would.
//! If a feed fails, all feeds commit what they have read and stop. The exception is a feed that fails to start with
//! reloaded settings, which goes back to the earlier ones.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::RunOptions;
use super::feed::{FeedThread, Share};
use super::reload::{Changes, KEPT, Reloader};
use crate::commands::{Finish, status_line};
use crate::error::{Error, Result};
use crate::observe::http::{FeedView, MapTiles, StatusServer};
use crate::observe::log;
use crate::observe::metrics::Metrics;
use crate::plan::Plan;
use crate::support::cores::Cores;
use crate::support::stop::{self, Hangup, Stop};

/// The most lanes that a feed gets, unless it sets `source.consumers`.
const LANES_MAX: usize = 8;
/// What a feed may take beyond its drain timeout to close its sinks and leave its group.
const CLOSE_TIME: Duration = Duration::from_secs(8);
const TICK: Duration = Duration::from_millis(50);
/// Reloaded settings are on trial until their first commit, and for at most this long.
const TRIAL_TIME: Duration = Duration::from_secs(120);

pub struct Process<'a> {
    feeds: Vec<Feed>,
    stop: &'a Stop,
    memory: usize,
    cores: Cores,
    server: Option<Arc<StatusServer>>,
    /// The metrics of each feed's latest run, for the status line.
    shown: Arc<Mutex<Vec<Arc<Metrics>>>>,
    failures: Vec<Error>,
}

struct Feed {
    plan: Plan,
    metrics: Arc<Metrics>,
    /// `None` once it has ended.
    thread: Option<FeedThread>,
    /// The settings to start with when it has drained.
    next: Option<Plan>,
    trial: Option<Trial>,
}

struct Trial {
    earlier: Plan,
    began: Instant,
}

impl<'a> Process<'a> {
    pub fn start(plans: Vec<Plan>, options: &RunOptions, stop: &'a Stop) -> Result<Self> {
        let new_feed = |plan: Plan| Feed {
            metrics: plan.new_metrics(),
            plan,
            thread: None,
            next: None,
            trial: None,
        };
        let feeds: Vec<_> = plans.into_iter().map(new_feed).collect();
        let shown = feeds.iter().map(|feed| Arc::clone(&feed.metrics)).collect();
        let mut process = Self {
            server: serve(options, &feeds)?,
            shown: Arc::new(Mutex::new(shown)),
            feeds,
            stop,
            memory: options.memory.0,
            cores: Cores::of_process(),
            failures: Vec::new(),
        };
        for index in 0..process.feeds.len() {
            process.spawn(index);
        }
        Ok(process)
    }

    /// Returns when all feeds have ended. With no `reloader`, SIGHUP stops them.
    pub fn run(mut self, hangup: &Hangup, reloader: Option<&Reloader>) -> Result<Finish> {
        let ended = Stop::default();
        let shown = Arc::clone(&self.shown);
        let page_url = self.server.as_ref().map(|server| server.url.clone());
        let has_bar = self.feeds.iter().all(Feed::has_known_end);
        std::thread::scope(|scope| {
            scope.spawn(|| status_line::show(&shown, has_bar, page_url.as_deref(), &ended));
            self.supervise(hangup, reloader);
            ended.request();
        });
        self.finish()
    }

    fn supervise(&mut self, hangup: &Hangup, reloader: Option<&Reloader>) {
        let mut stopped_at = None;
        let mut checks: Option<JoinHandle<_>> = None;
        while self.feeds.iter().any(|feed| feed.thread.is_some()) {
            std::thread::park_timeout(TICK);
            for index in 0..self.feeds.len() {
                self.tend(index);
            }
            if self.stop.is_requested() {
                self.exit_if_stuck(*stopped_at.get_or_insert_with(Instant::now));
            } else if let Some(done) = checks.take_if(|checks| checks.is_finished()) {
                self.apply(done.join().expect("a panic ends the process"));
            } else if checks.is_none() && hangup.take() {
                match reloader {
                    Some(reloader) => checks = Some(reloader.begin(self.newest_plans(), self.stop)),
                    None => self.stop.request(),
                }
            }
        }
    }

    fn spawn(&mut self, index: usize) {
        let wanted = |feed: &Feed| lanes_wanted(&feed.plan, self.feeds.len());
        let lanes: Vec<_> = self.feeds.iter().map(wanted).collect();
        let all_lanes = lanes.iter().sum();
        let share = Share {
            lanes: lanes[index],
            lane_memory: self.memory / all_lanes,
            cores: self.cores.share(lanes[..index].iter().sum(), all_lanes),
        };
        let feed = &mut self.feeds[index];
        let metrics = Arc::clone(&feed.metrics);
        let thread = FeedThread::spawn(feed.plan.clone(), metrics, share, self.stop);
        feed.thread = Some(thread);
    }

    /// Starts a feed that has ended, with other settings. Returns those that it had.
    fn restart(&mut self, index: usize, plan: Plan) -> Plan {
        let feed = &mut self.feeds[index];
        let has_reload_failed = feed.metrics.health.has_reload_failed();
        feed.metrics = plan.new_metrics();
        feed.metrics.health.set_reload_failed(has_reload_failed);
        let earlier = std::mem::replace(&mut feed.plan, plan);
        self.shown.lock().unwrap()[index] = Arc::clone(&feed.metrics);
        if let Some(server) = &self.server {
            server.replace_feed(index, feed.view());
        }
        self.spawn(index);
        earlier
    }

    /// Acts on the end of a feed's run, if that has come.
    fn tend(&mut self, index: usize) {
        let feed = &mut self.feeds[index];
        let has_worked = feed.metrics.commits() > 0;
        feed.trial
            .take_if(|trial| has_worked || trial.began.elapsed() > TRIAL_TIME);
        let Some(thread) = feed.thread.take_if(|_| feed.metrics.health.has_ended()) else {
            return;
        };
        let (plan, outcome) = thread.join();
        feed.plan = plan;
        let trial = feed.trial.take();
        let next = feed.next.take();
        match (outcome, next, trial) {
            (outcome, _, _) if self.stop.is_requested() => self.failures.extend(outcome.err()),
            (outcome, Some(next), trial) => {
                // The new settings may be the cure for what kept the old run from draining.
                if let Err(error) = outcome {
                    log::error(error);
                }
                self.begin_trial(index, next, trial);
            }
            (Err(error), None, Some(trial)) => {
                log::error(format_args!("{KEPT}: {error}"));
                feed.metrics.health.set_reload_failed(true);
                self.restart(index, trial.earlier);
            }
            (Err(error), None, None) => {
                self.failures.push(error);
                self.stop.request();
            }
            (Ok(()), None, _) => {}
        }
    }

    /// If the ended run was still on trial itself, the settings before it remain those to go back to.
    fn begin_trial(&mut self, index: usize, plan: Plan, unfinished: Option<Trial>) {
        let name = plan.context().name.clone();
        let replaced = self.restart(index, plan);
        self.feeds[index].trial = Some(Trial {
            earlier: unfinished.map_or(replaced, |trial| trial.earlier),
            began: Instant::now(),
        });
        log::info(format_args!("{name}: restarted with the new settings"));
    }

    fn newest_plans(&self) -> Vec<Plan> {
        let newest = |feed: &Feed| feed.next.clone().unwrap_or_else(|| feed.plan.clone());
        self.feeds.iter().map(newest).collect()
    }

    fn apply(&mut self, changes: Result<Changes>) {
        for feed in &self.feeds {
            feed.metrics.health.set_reload_failed(changes.is_err());
        }
        let changes = match changes {
            Ok(changes) => changes,
            Err(error) => return log::error(format_args!("{KEPT}: {error}")),
        };
        if changes.is_empty() {
            log::info("reload: no feed has changed");
        }
        for (index, plan) in changes {
            let feed = &mut self.feeds[index];
            let Some(thread) = &feed.thread else {
                continue;
            };
            let name = &feed.plan.context().name;
            log::info(format_args!("reload: {name} has changed; draining it"));
            thread.drain();
            feed.next = Some(plan);
        }
    }

    /// Ends the process if a stop takes too long. A lane keeps its own deadline, so this is for a feed that is stopped
    /// while it still waits for a server to start.
    fn exit_if_stuck(&self, stopped_at: Instant) {
        let running = self.feeds.iter().filter(|feed| feed.thread.is_some());
        let drain_timeouts = running.map(|feed| feed.plan.context().drain_timeout);
        let Some(longest) = drain_timeouts.max() else {
            return;
        };
        if stopped_at.elapsed() > longest + CLOSE_TIME {
            for failure in &self.failures {
                log::error(failure);
            }
            log::error(
                "a sink did not answer within source.drain_timeout; the offsets of its pending events are not committed",
            );
            stop::exit(1);
        }
    }

    fn finish(mut self) -> Result<Finish> {
        self.failures.sort_by_key(Error::exit_code);
        if let Some(worst) = self.failures.pop() {
            for failure in &self.failures {
                log::error(failure);
            }
            return Err(worst);
        }
        let has_ended_with_rejects =
            |feed: &Feed| feed.plan.source.is_bounded() && feed.metrics.rejects() > 0;
        if self.feeds.iter().any(has_ended_with_rejects) {
            return Ok(Finish::WithRejects);
        }
        Ok(Finish::Clean)
    }
}

impl Feed {
    /// Only Kafka tells how much is left.
    fn has_known_end(&self) -> bool {
        self.plan.source.is_bounded() && self.plan.context().source.is_kafka
    }

    fn view(&self) -> FeedView {
        FeedView::new(&self.plan.context().name, &self.metrics)
    }
}

/// `feed_count` is how many share the process.
fn lanes_wanted(plan: &Plan, feed_count: usize) -> usize {
    let mostly_waits = plan
        .sinks
        .iter()
        .any(|sink| sink.connector.is_mostly_waited_for());
    let cores_per_lane = if mostly_waits { 1 } else { 2 };
    let by_cores = (Cores::usable() / cores_per_lane / feed_count).clamp(1, LANES_MAX);
    plan.source.lanes_wanted(by_cores)
}

fn serve(options: &RunOptions, feeds: &[Feed]) -> Result<Option<Arc<StatusServer>>> {
    let mut tiles = None;
    if let Some(url) = &options.map_tiles {
        tiles = Some(MapTiles::new(url, options.map_attribution.as_deref())?);
    }
    let Some(address) = &options.http else {
        if tiles.is_some() {
            let message = "--map-tiles is for the status page; add --http PORT";
            return Err(Error::Config(message.into()));
        }
        return Ok(None);
    };
    let server = StatusServer::start(address, tiles, feeds.iter().map(Feed::view))?;
    log::info(format_args!("the status page is at {}", server.url));
    Ok(Some(server))
}
