//! Names events, and introduces each name to the sink once.

use std::fmt::Write;

use itt_rules::NamePart;
use itt_trace::{Arg, Key, Label, Sink};
use rustc_hash::FxHashMap;

use super::usage::Usage;

struct Domain {
    name: String,
    labels: FxHashMap<Box<str>, Label>,
}

pub struct Output<S> {
    pub sink: S,
    domains: Vec<Domain>,
    label_count: u32,
    keys: FxHashMap<String, Key>,
    task_groups: FxHashMap<(usize, String), u32>,
    name: String,
}

impl<S: Sink> Output<S> {
    pub fn new(sink: S) -> Self {
        let (domains, label_count, keys, task_groups, name) = Default::default();
        Self { sink, domains, label_count, keys, task_groups, name }
    }

    pub fn domain(&mut self, name: &str) -> usize {
        self.domains.iter().position(|domain| domain.name == name).unwrap_or_else(|| {
            self.domains.push(Domain { name: name.to_owned(), labels: FxHashMap::default() });
            self.domains.len() - 1
        })
    }

    pub fn key(&mut self, name: &str) -> Key {
        self.keys.get(name).copied().unwrap_or_else(|| {
            let key = Key(self.keys.len() as u32);
            self.sink.key(key, name);
            self.keys.insert(name.to_owned(), key);
            key
        })
    }

    pub fn task_group(&mut self, domain: usize, name: String) -> u32 {
        let next = self.task_groups.len() as u32;
        *self.task_groups.entry((domain, name)).or_insert(next)
    }

    /// The label of an event with these arguments, on this thread.
    #[inline]
    pub fn label(&mut self, usage: &Usage, args: &[Arg], tid: u32) -> Label {
        match usage.label.get() {
            Some(&label) => label,
            _ => self.compose_label(usage, args, tid),
        }
    }

    fn compose_label(&mut self, usage: &Usage, args: &[Arg], tid: u32) -> Label {
        let mut name = std::mem::take(&mut self.name);
        name.clear();
        let mut write = |part: &NamePart| match part {
            NamePart::Literal(text) => name.write_str(text).ok(),
            NamePart::Tid => write!(name, "{tid}").ok(),
            NamePart::Capture(key) => {
                let key = self.keys.get(key)?;
                write!(name, "{}", args.iter().find(|arg| arg.key == *key)?).ok()
            }
        };
        let complete =
            usage.template.as_ref().and_then(|template| template.parts().iter().try_for_each(&mut write));
        let label = self.intern(usage.domain, if complete.is_some() { &name } else { &usage.name });
        if usage.template.is_none() {
            usage.label.get_or_init(|| label);
        }
        self.name = name;
        label
    }

    fn intern(&mut self, domain: usize, name: &str) -> Label {
        let domain = &mut self.domains[domain];
        domain.labels.get(name).copied().unwrap_or_else(|| {
            let label = Label(self.label_count);
            self.label_count += 1;
            self.sink.label(label, name, &domain.name);
            domain.labels.insert(name.into(), label);
            label
        })
    }
}
