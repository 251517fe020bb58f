//! Call-stack samples in the form that V8 gave them, the one that Perfetto and Chrome's DevTools show.

use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};

use crate::{FunctionKey, Sample, ThreadKey, Timestamp, names};

const ROOT: u64 = 1;

#[derive(Default)]
pub struct Profiles {
    /// The name and module of each function.
    functions: Vec<(String, String)>,
    threads: FxHashMap<ThreadKey, Profile>,
}

/// A thread's tree of calls.
struct Profile {
    /// By parent and function. The node without a function stands for being blocked.
    nodes: FxHashMap<(u64, Option<FunctionKey>), u64>,
    latest_microseconds: i64,
}

impl Profiles {
    pub fn add_function(&mut self, name: &str, module: &str) {
        self.functions.push((name.into(), module.into()));
    }

    /// The data of the `Profile` event that must precede the sample, if it is its thread's first.
    pub fn opening(&self, sample: &Sample) -> Option<Json> {
        (!self.threads.contains_key(&sample.thread))
            .then(|| json!({ "startTime": microseconds(sample.time) }))
    }

    /// The data of a `ProfileChunk` event that holds the sample.
    pub fn chunk(&mut self, sample: &Sample) -> Json {
        let (now, mut new_nodes) = (microseconds(sample.time), Vec::new());
        let profile = self.threads.entry(sample.thread).or_insert_with(|| {
            new_nodes.push(json!({ "id": ROOT, "callFrame": { "functionName": "(root)" } }));
            Profile { nodes: FxHashMap::default(), latest_microseconds: now }
        });
        let mut node = ROOT;
        for function in sample.stack.iter().rev().copied().map(Some).chain(sample.blocked.then_some(None)) {
            let (parent, unused) = (node, ROOT + 1 + profile.nodes.len() as u64);
            node = *profile.nodes.entry((parent, function)).or_insert(unused);
            if node == unused {
                let (name, module) = (function.and_then(|key| self.functions.get(key.0 as usize)))
                    .map_or((names::BLOCKED, names::OWN_DOMAIN), |(name, module)| (name, module));
                let frame = json!({ "functionName": name, "url": module });
                new_nodes.push(json!({ "id": node, "parent": parent, "callFrame": frame }));
            }
        }
        let step = now - std::mem::replace(&mut profile.latest_microseconds, now);
        json!({ "cpuProfile": { "nodes": new_nodes, "samples": [node] }, "timeDeltas": [step] })
    }
}

fn microseconds(time: Timestamp) -> i64 {
    (time.0 / 1000) as i64
}
