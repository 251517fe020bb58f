//! The places where a stopped process will continue: its threads, and the frames of its signal handlers.

use std::io;
use std::ops::Range;

use super::stopped::Stopped;
use crate::linux::maps::{Address, Maps};

/// In words from the start of the kernel's `rt_sigframe`.
const RESTORER: usize = 0;
const FLAGS: usize = 1;
const LINK: usize = 2;
const SP: usize = 21;
const PC: usize = 22;
const SEGMENTS: usize = 24;
const VECTOR_STATE: usize = 29;
/// Only in a frame that the payload has translated. It continues at the first if `PC` equals the second.
const TRUE_PC: usize = 30;
const SHOWN_PC: usize = 31;
const USER_CODE_SEGMENT: u16 = 0x33;
/// How many stacks of one thread are looked at.
const MAX_STACKS: usize = 8;

#[derive(Clone, Copy)]
pub struct Context {
    pub pc: Address,
    /// An index among the process's threads.
    pub thread: usize,
    /// Where a signal frame holds `pc`.
    saved_at: Option<Address>,
}

/// The part of a stack that is in use.
pub struct Stack {
    pub thread: usize,
    pub start: Address,
    pub words: Vec<u64>,
}

impl Stopped {
    /// Reads at most `depth` bytes of each stack. `payload` is where that has its code.
    pub fn contexts(&self, maps: &Maps, payload: Range<Address>, depth: u64) -> (Vec<Context>, Vec<Stack>) {
        let (mut contexts, mut stacks) = (Vec::new(), Vec::<Stack>::new());
        for (index, thread) in self.threads.iter().enumerate() {
            contexts.push(Context { pc: Address(thread.registers.rip), thread: index, saved_at: None });
            // A handler that has just returned has popped the first word of its frame.
            let top = Address(thread.registers.rsp & !7);
            let popped = Address(top.0.wrapping_sub(8));
            let same_mapping = maps.at(top).is_some_and(|mapping| mapping.range.contains(&popped));
            let mut pending = vec![if same_mapping { popped } else { top }];
            for _ in 0..MAX_STACKS {
                let Some(start) = pending.pop() else { break };
                let length =
                    maps.at(start).map_or(0, |mapping| depth.min(mapping.range.end.0 - start.0)) as usize;
                let words = self.memory.words(start, length / 8).unwrap_or_default();
                for (position, frame) in words.array_windows().enumerate() {
                    let at = start.plus(8 * position);
                    // The payload marks a frame as spent a moment before the kernel takes it up.
                    if is_signal_frame(frame, at) && (frame[LINK] == 0 || at == popped) {
                        let translated = payload.contains(&Address(frame[RESTORER]));
                        let used = [(TRUE_PC, translated), (PC, !translated || frame[PC] != frame[SHOWN_PC])];
                        contexts.extend(used.into_iter().filter(|&(_, used)| used).map(|(word, _)| {
                            Context {
                                pc: Address(frame[word]),
                                thread: index,
                                saved_at: Some(at.plus(8 * word)),
                            }
                        }));
                        // The handler may be on an alternate stack.
                        pending.extend(
                            Some(Address(frame[SP] & !7))
                                .filter(|sp| !(start..start.plus(length)).contains(sp)),
                        );
                    }
                }
                stacks.push(Stack { thread: index, start, words });
            }
        }
        (contexts, stacks)
    }

    pub fn redirect(&mut self, context: &mut Context, pc: Address) -> io::Result<()> {
        context.pc = pc;
        if let Some(place) = context.saved_at {
            return self.memory.write(place, &pc.0.to_ne_bytes());
        }
        let thread = &mut self.threads[context.thread];
        thread.registers.rip = pc.0;
        thread.store()
    }
}

/// A frame that is no longer in use may pass too. It is harmless to change that.
fn is_signal_frame(frame: &[u64; SHOWN_PC + 1], at: Address) -> bool {
    frame[SEGMENTS] as u16 == USER_CODE_SEGMENT
        && frame[FLAGS] < 8
        && frame[LINK] <= 1
        && (1..1024).contains(&frame[VECTOR_STATE].wrapping_sub(at.0))
}
