//! Statistics for each value of one capture.

use std::collections::BTreeMap;
use std::fmt::Write;

use itt_trace::{Arg, Distribution, Key, Label, Nanos};
use rustc_hash::FxHashMap;

use crate::names::Names;
use crate::{Group, Name};

/// Values that come after this many share one group.
const MAX_GROUPS: usize = 20_000;

#[derive(Default)]
pub struct Groups {
    pub key: Option<Key>,
    groups: Vec<(Label, GroupStats)>,
    by_text: FxHashMap<Label, FxHashMap<Box<str>, usize>>,
    remainders: BTreeMap<Label, GroupStats>,
    text: String,
}

pub struct GroupStats {
    key: Key,
    value: serde_json::Value,
    total_ns: u64,
    durations: Distribution,
}

impl Groups {
    #[inline]
    pub fn add(&mut self, label: Label, args: &[Arg], duration: Nanos, recursive: bool) {
        if let Some(arg) = self.key.and_then(|key| args.iter().find(|arg| arg.key == key)) {
            let group = self.group(label, arg);
            group.total_ns = group.total_ns.saturating_add(if recursive { 0 } else { duration.0 });
            group.durations.add(duration);
        }
    }

    fn group(&mut self, label: Label, arg: &Arg) -> &mut GroupStats {
        let new = |value| GroupStats { key: arg.key, value, total_ns: 0, durations: Distribution::default() };
        self.text.clear();
        let _ = write!(self.text, "{arg}");
        let by_text = self.by_text.entry(label).or_default();
        let index = by_text.get(&*self.text).copied().unwrap_or(self.groups.len());
        if index == MAX_GROUPS {
            return self.remainders.entry(label).or_insert_with(|| new(serde_json::Value::Null));
        } else if index == self.groups.len() {
            by_text.insert(self.text.as_str().into(), index);
            self.groups.push((label, new(serde_json::json!(arg))));
        }
        &mut self.groups[index].1
    }

    pub fn into_groups(self) -> impl Iterator<Item = (Label, GroupStats)> {
        self.groups.into_iter().chain(self.remainders)
    }
}

impl GroupStats {
    pub fn into_report(self, name: Name, names: &Names) -> Group {
        Group {
            name,
            key: names.keys[self.key.0 as usize].clone(),
            value: self.value,
            calls: self.durations.count(),
            total_ns: self.total_ns,
            p50_ns: self.durations.percentile(50).0,
            p99_ns: self.durations.percentile(99).0,
            max_ns: self.durations.max().0,
        }
    }
}
