//! Walks a copy of a stack from callee to caller.

use std::sync::Arc;

use itt_planner::calls::{Callee, call_before, is_stub, least_frame_size};
use itt_symbols::{CallerRule, Offset, Registers};
use itt_trace::Timestamp;
use rustc_hash::FxHashMap;

use super::{Code, Content, Place, Snapshot, Space, Spaces, StackFrame};
use crate::linux::process::Pid;
use crate::linux::sampling::read_word;

const MAX_STEPS: usize = 512;
const ENTRY_CODE_SIZE: u64 = 64;
/// For the return address of one frame.
const MAX_CANDIDATES: usize = 16;

pub struct Unwinder {
    spaces: Arc<Spaces>,
    rules: FxHashMap<(&'static Code, Offset), Option<CallerRule>>,
    /// The entries of each process's anchors, by their address. They never change.
    anchored: FxHashMap<Pid, FxHashMap<u64, u64>>,
}

struct Walk {
    frames: Vec<StackFrame>,
    end: End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Outermost,
    /// The copy of the stack ran out, or nothing says where the caller is.
    NoCaller,
    /// At an address where the space has no code, which may mean that it is out of date.
    Unmapped,
}

impl Unwinder {
    pub fn new(spaces: Arc<Spaces>) -> Self {
        Self { spaces, rules: FxHashMap::default(), anchored: FxHashMap::default() }
    }

    /// Innermost first, and never empty.
    pub fn unwind(&mut self, pid: Pid, time: Timestamp, snapshot: &Snapshot) -> Vec<StackFrame> {
        let known = self.spaces.at(pid, time);
        let mut best = self.walk(pid, known.as_deref().unwrap_or(&Space::default()), snapshot);
        if best.end == End::Unmapped {
            // A fork that has ended, or become another program, is known only by its parent.
            let inherited = if known.is_none() { self.spaces.inheritable(time) } else { Vec::new() };
            let mut chosen = None;
            for space in inherited.into_iter().chain(self.spaces.reread(pid)) {
                let walk = self.walk(pid, &space, snapshot);
                if walk.merit() >= best.merit() {
                    (best, chosen) = (walk, Some(space));
                }
            }
            if let Some(space) = chosen.filter(|_| known.is_none() && best.end != End::Unmapped) {
                self.spaces.add(pid, time, space);
            }
        }
        if best.end != End::Outermost || best.frames.is_empty() {
            best.frames.push(Place::Unknown.into());
        }
        best.frames
    }

    pub fn forget(&mut self, pid: Pid) {
        self.anchored.remove(&pid);
    }

    fn walk(&mut self, pid: Pid, space: &Space, snapshot: &Snapshot) -> Walk {
        let (mut frames, mut registers) = (Vec::new(), snapshot.registers);
        // Otherwise the address follows a call, which may have been the function's last instruction.
        let mut interrupted = true;
        let mut end = End::NoCaller;
        for _ in 0..MAX_STEPS {
            if let Some((entry, pushed)) = space.anchor(registers.pc) {
                let Some(pc) = self.anchored_address(pid, entry) else { break };
                (registers.pc, registers.sp, interrupted) = (pc, registers.sp.wrapping_add(pushed), false);
                continue;
            }
            if let Some((pc, pushed)) = space.origin(registers.pc) {
                (registers.pc, registers.sp, interrupted) = (pc, registers.sp.wrapping_add(pushed), true);
            }
            let pc = registers.pc.wrapping_sub((!interrupted).into());
            let (code, bias, is_ours) = match space.at(pc) {
                Some(&Content::Module { code, bias }) => (code, bias, false),
                Some(&Content::Payload { code, bias }) => (code, bias, true),
                Some(Content::Generated) => {
                    if frames.last().is_none_or(|frame: &StackFrame| frame.place != Place::Generated) {
                        frames.push(StackFrame { place: Place::Generated, registers });
                    }
                    let Some(caller) = by_frame_pointer(registers, snapshot) else { break };
                    (registers, interrupted) = (caller, false);
                    continue;
                }
                None => {
                    end = if registers.pc == 0 { End::Outermost } else { End::Unmapped };
                    break;
                }
            };
            let at = Offset(pc.wrapping_sub(bias));
            let rule = self.rules.entry((code, at)).or_insert_with(|| code.unwind_table().rule_at(at));
            let is_signal_frame = rule.as_ref().is_some_and(|rule| rule.is_signal_frame);
            if !(is_ours || is_signal_frame || interrupted && is_stub(code.module, at)) {
                frames.push(StackFrame { place: Place::In(code, at), registers });
            }
            let caller = match rule {
                // The payload hides its trampolines from other unwinders this way.
                Some(rule) if rule.is_outermost() && !is_ours => {
                    end = End::Outermost;
                    break;
                }
                Some(rule) => {
                    if rule.needs_frame_pointer() && registers.frame_pointer().is_none() {
                        let slot =
                            find_return_address(code, Some(rule.function), registers.sp, space, snapshot);
                        *registers.frame_pointer() = slot.map(|slot| slot.wrapping_sub(8));
                    }
                    code.unwind_table().caller(rule, &registers, &|address| snapshot.word(address))
                }
                // The loader's first function has no rule that could say so.
                None if at.0.wrapping_sub(code.module.entry_point().0) < ENTRY_CODE_SIZE => {
                    end = End::Outermost;
                    break;
                }
                None => without_rule(registers, space, snapshot).or_else(|| {
                    let slot = find_return_address(code, None, registers.sp, space, snapshot)?;
                    Some(Registers {
                        pc: snapshot.word(slot)?,
                        sp: slot.checked_add(8)?,
                        ..Registers::default()
                    })
                }),
            };
            match caller {
                Some(caller) if caller.sp >= registers.sp || is_signal_frame => registers = caller,
                _ => break,
            }
            interrupted = is_signal_frame;
        }
        Walk { frames, end }
    }

    fn anchored_address(&mut self, pid: Pid, entry: u64) -> Option<u64> {
        let known = self.anchored.entry(pid).or_default();
        known.get(&entry).copied().or_else(|| {
            read_word(pid, entry)
                .filter(|&address| address != 0)
                .inspect(|&address| _ = known.insert(entry, address))
        })
    }
}

impl Walk {
    fn merit(&self) -> (bool, usize) {
        (self.end != End::Unmapped, self.frames.len())
    }
}

/// For assembly, which mostly leaves the return address on top, and for Go, which keeps frame pointers.
fn without_rule(callee: Registers, space: &Space, snapshot: &Snapshot) -> Option<Registers> {
    match snapshot.word(callee.sp).filter(|&word| call_returning_to(word, space).is_some()) {
        Some(pc) => Some(Registers { pc, sp: callee.sp.wrapping_add(8), ..callee }),
        None => {
            by_frame_pointer(callee, snapshot).filter(|caller| call_returning_to(caller.pc, space).is_some())
        }
    }
}

fn by_frame_pointer(mut callee: Registers, snapshot: &Snapshot) -> Option<Registers> {
    let frame = callee.frame_pointer().filter(|&frame| frame >= callee.sp)?;
    let (pc, sp) = (snapshot.word(frame.checked_add(8)?)?, frame.checked_add(16)?);
    let mut caller = Registers { pc, sp, ..Registers::default() };
    *caller.frame_pointer() = snapshot.word(frame);
    Some(caller)
}

/// Of a blocked thread only the stack pointer is known, so a frame pointer that no callee saved has to be
/// worked out from where the return address is. A frame of variable size may hold stale ones, so a
/// call of this very function is believed first, then a call that may be of it, and then any.
fn find_return_address(
    code: &Code,
    function: Option<Offset>,
    sp: u64,
    space: &Space,
    snapshot: &Snapshot,
) -> Option<u64> {
    let slots = (sp.checked_add(function.map_or(0, |function| least_frame_size(code.module, function)))?
        ..u64::MAX)
        .step_by(8);
    let words = slots.map_while(|slot| Some((slot, snapshot.word(slot)?)));
    let calls =
        words.filter_map(|(slot, word)| Some((slot, call_returning_to(word, space)?))).take(MAX_CANDIDATES);
    let doubt = |&(_, (caller, callee)): &(u64, (&Code, Callee))| match callee {
        Callee::At(target) if caller == code && Some(target) == function => 0,
        Callee::Unknown => 1,
        Callee::At(_) => 2,
    };
    calls.min_by_key(doubt).map(|(slot, _)| slot)
}

fn call_returning_to(word: u64, space: &Space) -> Option<(&'static Code, Callee)> {
    let &(Content::Module { code, bias } | Content::Payload { code, bias }) = space.at(word)? else {
        return None;
    };
    Some((code, call_before(code.module, Offset(word.wrapping_sub(bias)))?))
}
