//! The intervals whose time is wanted, indexed by time.

use itt_trace::{ThreadKey, Timestamp};

use super::ledger::ProfileId;

#[derive(Clone, Copy)]
pub struct Target {
    pub start: Timestamp,
    pub end: Timestamp,
    /// The frame's thread. Without one, all threads are alike.
    pub thread: Option<ThreadKey>,
    pub profile: ProfileId,
}

impl Target {
    pub fn overlap(&self, start: Timestamp, end: Timestamp) -> u64 {
        self.end.min(end).since(self.start.max(start)).0
    }
}

/// Targets lie in order on lanes where none overlap, so each lane can be searched by bisection.
pub struct Targets {
    lanes: Vec<Vec<Target>>,
}

impl Targets {
    pub fn new(mut targets: Vec<Target>) -> Targets {
        targets.retain(|target| target.start < target.end);
        targets.sort_unstable_by_key(|target| target.start);
        let mut lanes: Vec<Vec<Target>> = Vec::new();
        for target in targets {
            match lanes.iter_mut().find(|lane| lane.last().is_some_and(|last| last.end <= target.start)) {
                Some(lane) => lane.push(target),
                None => lanes.push(vec![target]),
            }
        }
        Targets { lanes }
    }

    /// For each lane, its targets that end after `time`.
    pub fn after(&self, time: Timestamp) -> impl Iterator<Item = &[Target]> {
        self.lanes.iter().map(move |lane| &lane[lane.partition_point(|target| target.end <= time)..])
    }

    pub fn overlapping(&self, start: Timestamp, end: Timestamp) -> impl Iterator<Item = &Target> {
        self.after(start).flat_map(move |lane| lane.iter().take_while(move |target| target.start < end))
    }
}
