//! What the numbers in a trace stand for. The reader has checked that labels, keys and functions exist.

use itt_trace::{Arg, FunctionKey, Label, Task, ThreadKey};
use rustc_hash::FxHashMap;

use crate::{Call, Name, Thread, Values};

#[derive(Default)]
pub struct Names {
    pub labels: Vec<Name>,
    pub keys: Vec<String>,
    pub functions: Vec<SampledName>,
    pub threads: FxHashMap<ThreadKey, Thread>,
}

pub struct SampledName {
    pub name: String,
    pub module: String,
    pub in_program: bool,
}

impl Names {
    pub fn label(&self, label: Label) -> &Name {
        &self.labels[label.0 as usize]
    }

    pub fn function(&self, function: FunctionKey) -> &SampledName {
        &self.functions[function.0 as usize]
    }

    pub fn thread(&self, thread: ThreadKey) -> Thread {
        self.threads.get(&thread).cloned().unwrap_or_default()
    }

    pub fn values(&self, args: &[Arg]) -> Values {
        args.iter().map(|arg| (self.keys[arg.key.0 as usize].clone(), serde_json::json!(arg))).collect()
    }

    pub fn call(&self, task: &Task) -> Call {
        Call {
            start_ns: task.start.0,
            duration_ns: task.duration().0,
            tid: self.threads.get(&task.thread).map_or(0, |thread| thread.tid),
            values: self.values(task.args),
        }
    }

    /// Splits a sampled stack, innermost first, into the function that answers for its time and the
    /// system's functions under that.
    pub fn blame<'a>(&self, stack: &'a [FunctionKey]) -> Option<(FunctionKey, &'a [FunctionKey])> {
        let depth = stack.iter().position(|&function| self.function(function).in_program).unwrap_or(0);
        Some((*stack.get(depth)?, &stack[..depth]))
    }
}
