//! The tree of tracks. Each is described when it is first needed.

use rustc_hash::FxHashMap;

use super::fields::{PACKET, packet, process_tree, track};
use super::lanes::Lanes;
use super::sequence::{Names, SHARED_SEQUENCE};
use super::wire::{Buffer, Encode};
use crate::{Label, LiveThreads, ProcessKey, Scope, ThreadKey, Timestamp, names};

const GLOBAL_TRACK: u64 = 0;

/// The tracks of threads and processes follow from their keys, so nothing is kept for dead ones.
pub fn scope_track(scope: Scope) -> u64 {
    match scope {
        Scope::Global => GLOBAL_TRACK,
        Scope::Thread(thread) => u64::from(thread.0) << 2 | 1,
        Scope::Process(process) => u64::from(process.0) << 2 | 2,
    }
}

/// A row of slices that are not on a thread's own track.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Row {
    /// The callers that lie too far above their deepest callee for the thread's track, by tier.
    OuterCalls(ThreadKey, u32),
    Fibers(ThreadKey),
    Stalls(ThreadKey),
    PairedTasks {
        domain: u32,
    },
    Frames(Label),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Graph {
    Counter(ProcessKey, Label),
    FrameTime(Label),
    Paused,
}

#[derive(Default)]
pub struct Tracks {
    pids: FxHashMap<ProcessKey, u32>,
    /// The pid and tid of each live thread.
    thread_ids: FxHashMap<ThreadKey, (u32, u32)>,
    thread_rows: LiveThreads<FxHashMap<Row, Lanes>>,
    domain_rows: FxHashMap<Row, Lanes>,
    graphs: FxHashMap<Graph, u64>,
    tree: Tree,
}

impl Tracks {
    pub fn describe_process(&mut self, out: &mut Buffer, process: ProcessKey, pid: u32, name: &str) {
        if self.pids.insert(process, pid).is_none() {
            describe(out, scope_track(Scope::Process(process)), |out| {
                out.message(track::PROCESS, |out| {
                    out.number(track::PID, pid.into());
                    out.bytes(track::PROCESS_NAME, name);
                });
            });
            return;
        }
        // Perfetto keeps the first name that a descriptor gives a process, but takes any from a process tree.
        out.message(PACKET, |out| {
            out.id(packet::SEQUENCE, SHARED_SEQUENCE);
            out.message(packet::PROCESS_TREE, |out| {
                out.message(process_tree::PROCESS, |out| {
                    out.number(process_tree::PID, pid.into());
                    out.bytes(process_tree::COMMAND_LINE, name);
                });
            });
        });
    }

    pub fn describe_thread(
        &mut self,
        out: &mut Buffer,
        thread: ThreadKey,
        process: ProcessKey,
        tid: u32,
        name: &str,
    ) {
        self.thread_rows.introduce(thread, FxHashMap::default);
        let pid = self.pids.get(&process).copied().unwrap_or(tid);
        self.thread_ids.insert(thread, (pid, tid));
        describe(out, scope_track(Scope::Thread(thread)), |out| {
            out.message(track::THREAD, |out| {
                out.number(track::PID, pid.into());
                out.number(track::TID, tid.into());
                out.bytes(track::THREAD_NAME, name);
            });
        });
    }

    pub fn forget_thread(&mut self, thread: ThreadKey) {
        self.thread_rows.remove(thread);
        self.thread_ids.remove(&thread);
    }

    pub fn pid_and_tid(&self, thread: ThreadKey) -> (u32, u32) {
        self.thread_ids.get(&thread).copied().unwrap_or_default()
    }

    /// A track in `row` that can take a slice from `start` to `end`.
    pub fn lane(
        &mut self,
        out: &mut Buffer,
        names: &Names,
        row: Row,
        start: Timestamp,
        end: Timestamp,
    ) -> u64 {
        let rows = match row {
            Row::OuterCalls(thread, _) | Row::Fibers(thread) | Row::Stalls(thread) => {
                self.thread_rows.get_mut(thread)
            }
            Row::PairedTasks { .. } | Row::Frames(_) => Some(&mut self.domain_rows),
        };
        let mut new_track = || self.tree.add_lane(out, names, row);
        match rows {
            Some(rows) if matches!(row, Row::OuterCalls(..)) => rows.entry(row).or_default().only(new_track),
            Some(rows) => rows.entry(row).or_default().place(start, end, new_track),
            None => new_track(),
        }
    }

    pub fn graph(&mut self, out: &mut Buffer, names: &Names, graph: Graph) -> u64 {
        *self.graphs.entry(graph).or_insert_with(|| self.tree.add_graph(out, names, graph))
    }
}

/// Numbers and describes the tracks that belong to no key.
#[derive(Default)]
struct Tree {
    added: u64,
    domains: FxHashMap<u32, u64>,
}

impl Tree {
    fn add_lane(&mut self, out: &mut Buffer, names: &Names, row: Row) -> u64 {
        let (parent, name) = match row {
            Row::OuterCalls(thread, tier) => {
                (scope_track(Scope::Thread(thread)), format!("Outer calls {tier}"))
            }
            Row::Fibers(thread) => (scope_track(Scope::Thread(thread)), "Fibers".into()),
            Row::Stalls(thread) => (scope_track(Scope::Thread(thread)), "Stalls".into()),
            Row::PairedTasks { domain } => (self.domain(out, names, domain), "Tasks".into()),
            Row::Frames(label) => {
                (self.domain(out, names, names.domain_of(label)), format!("{} frames", names.label(label)))
            }
        };
        self.add(out, parent, &name, None)
    }

    fn add_graph(&mut self, out: &mut Buffer, names: &Names, graph: Graph) -> u64 {
        match graph {
            Graph::Counter(process, label) => self.add(
                out,
                scope_track(Scope::Process(process)),
                names.label(label),
                Some(track::UNIT_NONE),
            ),
            Graph::FrameTime(label) => {
                let parent = self.domain(out, names, names.domain_of(label));
                self.add(out, parent, &names::frame_time(names.label(label)), Some(track::UNIT_NANOSECONDS))
            }
            Graph::Paused => self.add(out, GLOBAL_TRACK, names::PAUSED, Some(track::UNIT_NONE)),
        }
    }

    fn domain(&mut self, out: &mut Buffer, names: &Names, domain: u32) -> u64 {
        if let Some(&track) = self.domains.get(&domain) {
            return track;
        }
        let track = self.add(out, GLOBAL_TRACK, names.domain(domain), None);
        self.domains.insert(domain, track);
        track
    }

    fn add(&mut self, out: &mut Buffer, parent: u64, name: &str, counter_unit: Option<u64>) -> u64 {
        let uuid = self.added << 2 | 3;
        self.added += 1;
        describe(out, uuid, |out| {
            out.bytes(track::NAME, name);
            if parent != GLOBAL_TRACK {
                out.number(track::PARENT, parent);
            }
            if let Some(unit) = counter_unit {
                out.message(track::COUNTER, |out| out.id(track::COUNTER_UNIT, unit));
            }
        });
        uuid
    }
}

fn describe(out: &mut Buffer, uuid: u64, fill: impl FnOnce(&mut Buffer)) {
    out.message(PACKET, |out| {
        out.id(packet::SEQUENCE, SHARED_SEQUENCE);
        out.message(packet::TRACK, |out| {
            out.number(track::UUID, uuid);
            fill(out);
        });
    });
}
