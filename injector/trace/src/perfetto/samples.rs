//! Call-stack samples as `PerfSample` packets, with interned frames and call stacks.

use rustc_hash::{FxHashMap, FxHashSet};

use super::fields::{PACKET, interned, packet, private, sample};
use super::sequence::{self, FIRST_ID, SHARED_SEQUENCE};
use super::wire::{Buffer, Encode, Field};
use crate::{FunctionKey, Sample, names};

/// The frame that tops the stack of a blocked thread, since Perfetto has no field for that.
const BLOCKED_FRAME: u64 = FIRST_ID;

#[derive(Default)]
pub struct Samples {
    mappings: FxHashMap<Box<str>, u64>,
    call_stacks: FxHashSet<u64>,
    /// Perfetto expects the clock that drives the samples as a running total.
    total_weight: u64,
}

impl Samples {
    pub fn describe_function(&mut self, out: &mut Buffer, function: FunctionKey, name: &str, module: &str) {
        if self.mappings.is_empty() {
            self.describe_frame(out, BLOCKED_FRAME, names::BLOCKED, names::OWN_DOMAIN);
        }
        self.describe_frame(out, frame_id(function), name, module);
    }

    fn describe_frame(&mut self, out: &mut Buffer, id: u64, name: &str, module: &str) {
        let unused = self.mappings.len() as u64 + FIRST_ID;
        let mapping = *self.mappings.entry(module.into()).or_insert(unused);
        if mapping == unused {
            intern(out, interned::MAPPING_PATH, mapping, |out| out.bytes(interned::ENTRY_TEXT, module));
            intern(out, interned::MAPPING, mapping, |out| out.number(sample::MAPPING_PATH_ID, mapping));
        }
        intern(out, interned::FUNCTION_NAME, id, |out| out.bytes(interned::ENTRY_TEXT, name));
        intern(out, interned::FRAME, id, |out| {
            out.number(sample::FRAME_NAME_ID, id);
            out.number(sample::FRAME_MAPPING_ID, mapping);
        });
    }

    /// `stack` is the number of the sample's stack.
    pub fn write(&mut self, out: &mut Buffer, sample: &Sample, stack: u64, (pid, tid): (u32, u32)) {
        let call_stack = (stack << 1 | u64::from(sample.blocked)) + FIRST_ID;
        if self.call_stacks.insert(call_stack) {
            intern(out, interned::CALL_STACK, call_stack, |out| {
                let outermost_first = sample.stack.iter().rev().copied().map(frame_id);
                for frame in outermost_first.chain(sample.blocked.then_some(BLOCKED_FRAME)) {
                    out.number(sample::STACK_FRAME_ID, frame);
                }
            });
        }
        self.total_weight = self.total_weight.wrapping_add(sample.weight.0);
        out.message(PACKET, |out| {
            out.id(packet::SEQUENCE, SHARED_SEQUENCE);
            out.message(packet::SAMPLE, |out| {
                out.number(sample::CALL_STACK_ID, call_stack);
                out.number(sample::PID, pid.into());
                out.number(sample::TID, tid.into());
                out.id(sample::CPU_MODE, sample::MODE_USER);
                out.number(sample::CLOCK_TOTAL, self.total_weight);
            });
            out.id(private::THREAD, sample.thread.0.into());
            out.number(private::WEIGHT, sample.weight.0);
            out.number(packet::TIMESTAMP, sample.time.0);
        });
    }
}

/// The number of the stack that has the interning id `call_stack`, and whether its thread was blocked.
pub fn stack_of(call_stack: u64) -> (u64, bool) {
    let bits = call_stack.wrapping_sub(FIRST_ID);
    (bits >> 1, bits & 1 != 0)
}

fn intern(out: &mut Buffer, table: Field, id: u64, fill: impl FnOnce(&mut Buffer)) {
    sequence::intern(out, SHARED_SEQUENCE, table, id, fill);
}

fn frame_id(function: FunctionKey) -> u64 {
    u64::from(function.0) + BLOCKED_FRAME + 1
}
