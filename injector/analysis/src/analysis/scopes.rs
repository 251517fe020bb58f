//! Processes and threads, and the metadata attached to them.

use std::collections::BTreeMap;

use itt_trace::{Marker, ProcessKey, Scope, ThreadKey, Timestamp};
use rustc_hash::FxHashMap;

use crate::{Metadata, Owner};

#[derive(Default)]
pub struct Scopes {
    pids: FxHashMap<ProcessKey, u32>,
    live_tids: FxHashMap<ThreadKey, u32>,
    thread_count: u64,
    keys: Vec<String>,
    metadata: BTreeMap<Scope, (Owner, Values)>,
}

/// The latest value of each key, and its time: threads deliver their events in no common order.
type Values = BTreeMap<String, (Timestamp, serde_json::Value)>;

impl Scopes {
    pub fn add_process(&mut self, process: ProcessKey, pid: u32) {
        self.pids.insert(process, pid);
    }

    pub fn add_thread(&mut self, thread: ThreadKey, tid: u32) {
        self.live_tids.insert(thread, tid);
        self.thread_count = self.thread_count.max(u64::from(thread.0) + 1);
    }

    pub fn remove_thread(&mut self, thread: ThreadKey) {
        self.live_tids.remove(&thread);
    }

    pub fn add_key(&mut self, name: &str) {
        self.keys.push(name.into());
    }

    pub fn add_metadata(&mut self, metadata: &Marker) {
        let owner = match metadata.scope {
            Scope::Global => Owner::Global,
            Scope::Process(process) => Owner::Process { pid: self.pids.get(&process).copied().unwrap_or(0) },
            Scope::Thread(thread) => Owner::Thread { tid: self.live_tids.get(&thread).copied().unwrap_or(0) },
        };
        let (_, values) = self.metadata.entry(metadata.scope).or_insert((owner, Values::new()));
        for arg in metadata.args {
            if let Some(key) = self.keys.get(arg.key.0 as usize)
                && values.get(key).is_none_or(|&(time, _)| time <= metadata.time)
            {
                values.insert(key.clone(), (metadata.time, serde_json::json!(arg)));
            }
        }
    }

    pub fn process_count(&self) -> u64 {
        self.pids.len() as u64
    }

    pub fn thread_count(&self) -> u64 {
        self.thread_count
    }

    pub fn into_metadata(self) -> Vec<Metadata> {
        let without_times =
            |values: Values| values.into_iter().map(|(key, (_, value))| (key, value)).collect();
        self.metadata
            .into_values()
            .map(|(owner, values)| Metadata { owner, values: without_times(values) })
            .collect()
    }
}
