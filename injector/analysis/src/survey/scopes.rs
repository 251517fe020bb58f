//! The metadata attached to threads, processes and the run.

use std::collections::BTreeMap;

use itt_trace::{Marker, ProcessKey, Scope, Timestamp};
use rustc_hash::FxHashMap;

use crate::names::Names;
use crate::{Metadata, Owner};

#[derive(Default)]
pub struct Scopes {
    pids: FxHashMap<ProcessKey, u32>,
    metadata: BTreeMap<Scope, (Owner, Values)>,
}

/// The latest value of each key, and its time: threads deliver their events in no common order.
type Values = BTreeMap<String, (Timestamp, serde_json::Value)>;

impl Scopes {
    pub fn add_process(&mut self, process: ProcessKey, pid: u32) {
        self.pids.insert(process, pid);
    }

    pub fn add_metadata(&mut self, metadata: &Marker, names: &Names) {
        let owner = match metadata.scope {
            Scope::Global => Owner::Global,
            Scope::Process(process) => Owner::Process { pid: self.pids.get(&process).copied().unwrap_or(0) },
            Scope::Thread(thread) => Owner::Thread { tid: names.thread(thread).tid },
        };
        let (_, values) = self.metadata.entry(metadata.scope).or_insert((owner, Values::new()));
        for (key, value) in names.values(metadata.args) {
            if values.get(&key).is_none_or(|&(time, _)| time <= metadata.time) {
                values.insert(key, (metadata.time, value));
            }
        }
    }

    pub fn process_count(&self) -> u64 {
        self.pids.len() as u64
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
