//! Reads a trace with Perfetto's trace processor. Each load takes about a second.

use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Scratch;
use crate::paths::in_tests;
use crate::report::Report;

const FAULTS: &str = "
    select name from stats where severity in ('error', 'data_loss') and value > 0
    union all select distinct name || ' is left open' from slice where dur < 0";

const SLICES: &str = "
    select s.id, s.parent_id, ifnull(s.name, '') name, s.category, s.ts, s.dur, s.arg_set_id,
           thread.tid, thread.name thread, process.pid, process.name process, above.name track_group
    from slice s
    join track on track.id = s.track_id
    left join track above on above.id = track.parent_id
    left join thread_track on thread_track.id = s.track_id
    left join thread using (utid)
    left join process using (upid)";

const ARGUMENTS: &str = "
    select arg_set_id, substr(key, instr(key, '.') + 1) key, coalesce(int_value, real_value, string_value) value
    from args
    where arg_set_id in (select arg_set_id from slice) and (key glob 'debug.*' or key glob 'args.*')";

/// A trace file in a test's folder.
pub struct Trace {
    scratch: Scratch,
    file: String,
}

impl Trace {
    pub(crate) fn new(scratch: Scratch, file: &str) -> Trace {
        Trace { scratch, file: file.into() }
    }

    /// Answers all the queries with one load, and fails on an import error, lost data or an open slice.
    #[track_caller]
    pub fn query<const N: usize>(&self, queries: [&str; N]) -> [Value; N] {
        let mut answers = self.query_damaged(&[&queries[..], &[FAULTS]].concat());
        assert_eq!(answers.pop(), Some(Value::Array(Vec::new())), "the trace has faults");
        answers.try_into().expect("one answer for each query")
    }

    /// Answers queries on a trace that may have faults. Each answer is an array of row objects.
    #[track_caller]
    pub fn query_damaged(&self, queries: &[&str]) -> Vec<Value> {
        let run = self.scratch.run(&[&[&in_tests("tools/tp"), "--json", &self.file], queries].concat());
        let text = run.assert_success().text();
        text.lines().map(|line| serde_json::from_str(line).expect("JSON from tp")).collect()
    }

    #[track_caller]
    pub fn slices(&self) -> Slices {
        self.slices_where("1")
    }

    /// The slices that satisfy an SQL condition on the table `s`, in order of their start.
    #[track_caller]
    pub fn slices_where(&self, condition: &str) -> Slices {
        #[derive(Deserialize)]
        struct Argument {
            arg_set_id: u64,
            key: String,
            value: Value,
        }
        let [slices, arguments] =
            self.query([&format!("{SLICES} where {condition} order by s.ts, s.depth"), ARGUMENTS]);
        let mut sets: HashMap<u64, BTreeMap<String, Value>> = HashMap::new();
        for Argument { arg_set_id, key, value } in rows(arguments) {
            sets.entry(arg_set_id).or_default().insert(key, value);
        }
        let mut slices: Vec<Slice> = rows(slices);
        for slice in &mut slices {
            slice.args = slice.arg_set_id.and_then(|id| sets.get(&id)).cloned().unwrap_or_default();
        }
        Slices(slices)
    }

    /// The number of slices of each name.
    #[track_caller]
    pub fn counts(&self) -> Counts {
        #[derive(Deserialize)]
        struct Row {
            name: String,
            count: usize,
        }
        let [answer] = self.query(["select ifnull(name, '') name, count(*) count from slice group by 1"]);
        Counts(rows(answer).into_iter().map(|Row { name, count }| (name, count)).collect())
    }

    #[track_caller]
    pub fn assert_counts(&self, expected: &[(&str, usize)]) {
        let counts = self.counts();
        let found: Vec<_> = expected.iter().map(|&(name, _)| (name, counts.of(name))).collect();
        assert_eq!(found, expected, "in the trace: {counts:?}");
    }

    /// What `itt-inject report --json` says.
    #[track_caller]
    pub fn report(&self) -> Report {
        let run = self.scratch.tool(&["report", &self.file, "--json"]);
        serde_json::from_slice(&run.assert_success().stdout).unwrap_or_else(|error| panic!("{error}\n{run}"))
    }
}

/// Turns the answer to a query into typed rows.
#[track_caller]
pub fn rows<Row: DeserializeOwned>(answer: Value) -> Vec<Row> {
    serde_json::from_value(answer).expect("rows of the expected shape")
}

#[derive(Debug)]
pub struct Counts(pub BTreeMap<String, usize>);

impl Counts {
    pub fn of(&self, name: &str) -> usize {
        self.0.get(name).copied().unwrap_or(0)
    }
}

/// A task, frame or instant. Its thread and process are known only if it lies on a thread's own track.
#[derive(Clone, Debug, Deserialize)]
pub struct Slice {
    pub id: u64,
    pub parent_id: Option<u64>,
    pub name: String,
    pub category: Option<String>,
    pub ts: u64,
    pub dur: u64,
    pub tid: Option<u32>,
    pub thread: Option<String>,
    pub pid: Option<u32>,
    pub process: Option<String>,
    /// The name of the track above its own.
    pub track_group: Option<String>,
    /// Its arguments, without the `debug.` prefix.
    #[serde(skip)]
    pub args: BTreeMap<String, Value>,
    arg_set_id: Option<u64>,
}

impl Slice {
    pub fn end(&self) -> u64 {
        self.ts + self.dur
    }

    /// An argument, an array gathered from `key[0]`, `key[1]` and so on, or null.
    pub fn arg(&self, key: &str) -> Value {
        let elements: Vec<_> = (0..).map_while(|i| self.args.get(&format!("{key}[{i}]")).cloned()).collect();
        if elements.is_empty() { self.args.get(key).cloned().unwrap_or_default() } else { elements.into() }
    }

    /// `unwound`, `unfinished`, or `returned` for a slice with no `ended` argument.
    pub fn ending(&self) -> &str {
        self.args.get("ended").and_then(Value::as_str).unwrap_or("returned")
    }
}

#[derive(Debug)]
pub struct Slices(Vec<Slice>);

impl Slices {
    pub fn named(&self, name: &str) -> Vec<&Slice> {
        self.iter().filter(|slice| slice.name == name).collect()
    }

    pub fn count(&self, name: &str) -> usize {
        self.named(name).len()
    }

    #[track_caller]
    pub fn only(&self, name: &str) -> &Slice {
        match self.named(name)[..] {
            [slice] => slice,
            ref found => panic!("{} slices named {name:?} in {:.3000}", found.len(), format!("{self:?}")),
        }
    }

    /// An array of one argument of every slice with this name.
    pub fn args(&self, name: &str, key: &str) -> Value {
        self.named(name).iter().map(|slice| slice.arg(key)).collect()
    }

    pub fn parent(&self, slice: &Slice) -> Option<&Slice> {
        self.iter().find(|other| Some(other.id) == slice.parent_id)
    }
}

impl Deref for Slices {
    type Target = [Slice];

    fn deref(&self) -> &[Slice] {
        &self.0
    }
}
