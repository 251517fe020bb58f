//! Remembers the address spaces of the traced processes, since a stack may be unwound after they have
//! changed or gone.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use itt_trace::Timestamp;
use rustc_hash::FxHashMap;

use super::{Library, Space};
use crate::linux::clock::boot_time;
use crate::linux::process::Pid;
use crate::linux::sampling::read_space;
use crate::sync::lock;

/// The most that are kept of one process, and of all that have ended.
const MAX_KEPT: usize = 128;
/// A stack that leads nowhere must not have the process examined at every sample.
const REREAD_DUTY_DIVISOR: u64 = 20;
const MAX_REREAD_PAUSE: u64 = 50_000_000;

#[derive(Default)]
pub struct Spaces {
    library: Library,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    histories: FxHashMap<Pid, VecDeque<(Timestamp, Arc<Space>)>>,
    /// The earliest time for each.
    reread_at: FxHashMap<Pid, Timestamp>,
    /// Their forks may live on.
    ended: VecDeque<Arc<Space>>,
}

impl Spaces {
    /// Notes what the process has loaded now.
    pub fn read(&self, pid: Pid) -> Option<Arc<Space>> {
        let time = boot_time();
        let space = Arc::new(read_space(pid, &self.library)?);
        self.add(pid, time, space.clone());
        Some(space)
    }

    /// As `read`, unless that was tried a moment ago.
    pub(super) fn reread(&self, pid: Pid) -> Option<Arc<Space>> {
        let now = boot_time();
        let state = lock(&self.state);
        if state.reread_at.get(&pid).is_some_and(|&earliest| now < earliest) {
            return state.histories.get(&pid)?.back().map(|(_, space)| space.clone());
        }
        drop(state);
        let space = self.read(pid);
        let pause = (boot_time().since(now).0 * REREAD_DUTY_DIVISOR).min(MAX_REREAD_PAUSE);
        lock(&self.state).reread_at.insert(pid, Timestamp(now.0 + pause));
        space
    }

    pub(super) fn add(&self, pid: Pid, time: Timestamp, space: Arc<Space>) {
        let mut state = lock(&self.state);
        let history = state.histories.entry(pid).or_default();
        history.insert(history.partition_point(|(since, _)| *since <= time), (time, space));
        history.drain(..history.len().saturating_sub(MAX_KEPT));
    }

    pub(super) fn at(&self, pid: Pid, time: Timestamp) -> Option<Arc<Space>> {
        let state = lock(&self.state);
        state.histories.get(&pid)?.iter().rfind(|(since, _)| *since <= time).map(|(_, space)| space.clone())
    }

    /// Those that a fork can have had at `time`, with the likeliest last.
    pub(super) fn inheritable(&self, time: Timestamp) -> Vec<Arc<Space>> {
        let state = lock(&self.state);
        let histories = state.histories.values();
        let mut live: Vec<_> =
            histories.filter_map(|all| all.iter().rfind(|(since, _)| *since <= time)).collect();
        live.sort_by_key(|(since, _)| *since);
        state.ended.iter().chain(live.into_iter().map(|(_, space)| space)).cloned().collect()
    }

    /// No more stacks of this process will be unwound.
    pub fn forget(&self, pid: Pid) {
        let mut state = lock(&self.state);
        state.reread_at.remove(&pid);
        let last = state.histories.remove(&pid).and_then(|mut history| history.pop_back());
        state.ended.extend(last.map(|(_, space)| space));
        if state.ended.len() > MAX_KEPT {
            state.ended.pop_front();
        }
    }
}
