//! Names the callers of a task whose rule has `stack = true`.

use std::sync::Arc;

use itt_symbols::Registers;
use itt_trace::Timestamp;
use rustc_hash::FxHashMap;

use super::values::Captured;
use crate::linux::process::Pid;
use crate::stacks::{Place, Snapshot, Spaces, Unwinder, describe};

/// The key of the argument that holds them.
pub const KEY: &str = "stack";

pub struct Callers {
    pub unwinder: Unwinder,
    names: FxHashMap<Place, &'static str>,
}

impl Callers {
    pub fn new(spaces: Arc<Spaces>) -> Self {
        Self { unwinder: Unwinder::new(spaces), names: FxHashMap::default() }
    }

    /// Innermost first. `sp` is the stack pointer at the call's entry.
    pub fn of(
        &mut self,
        captured: &Captured,
        pid: Pid,
        time: Timestamp,
        sp: u64,
    ) -> Option<Vec<&'static str>> {
        let (first, values) = (captured.usage.reader.stack?, &captured.entry);
        let mut registers = Registers { pc: values.word(first)?, sp, ..Registers::default() };
        *registers.frame_pointer() = values.word(first + 1);
        let snapshot = Snapshot { registers, stack: values.blob(first + 2).ok()?.0.to_vec() };
        let frames = self.unwinder.unwind(pid, time, &snapshot);
        let callers = frames.iter().filter(|frame| frame.registers.sp != sp);
        Some(
            callers
                .map(|frame| *self.names.entry(frame.place).or_insert_with(|| describe(frame.place).0.leak()))
                .collect(),
        )
    }
}
