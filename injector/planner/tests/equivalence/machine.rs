//! Follows control through a module, with a model of the payload's routines.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, Register};
use itt_abi::probes::Routine;
use itt_abi::trampolines::Block;
use itt_planner::{Hook, Trampolines};
use itt_symbols::{Code, Offset};

use crate::module::{EXTERNAL, Module, SLOT, START};

const TRAMPOLINES: u64 = 0x10_0000;
const ROUTINES: u64 = 0x20_0000;
/// Added to a return address, gives the anchor that stands for it.
const ANCHORED: u64 = 0x30_0000;
const OUTSIDE: u64 = 1;
const MAX_BRANCHES: u32 = 64;

pub fn link(trampolines: &Trampolines) -> Option<Vec<u8>> {
    trampolines.link(0, TRAMPOLINES, &std::array::from_fn(|index| ROUTINES + index as u64))
}

#[derive(Debug, PartialEq)]
pub enum Happening {
    /// With its length, the address that it reads, and the depth of the stack.
    Executed(iced_x86::Code, usize, u64, usize),
    /// Another module was called, with these callers.
    Called(Vec<u64>),
    Entered(u32),
    Returned(u32),
}

#[derive(Default)]
pub struct Machine<'a> {
    code: Vec<u8>,
    trampolines: Vec<u8>,
    /// Only when it runs the original, whose calls it must find for itself.
    watched: Option<(&'a Module, &'a [Hook])>,
    stack: Vec<u64>,
    /// The kind of each open call, with the depth of the stack.
    open: Vec<(u32, usize)>,
    marked: Vec<u64>,
    log: Vec<Happening>,
}

impl<'a> Machine<'a> {
    pub fn original(module: &'a Module, hooks: &'a [Hook]) -> Self {
        Self { code: module.bytes.clone(), watched: Some((module, hooks)), ..Self::default() }
    }

    pub fn patched(module: &Module, trampolines: &Trampolines) -> Self {
        let (linked, mut code) = (link(trampolines).unwrap(), module.bytes.clone());
        for patch in (Block { address: TRAMPOLINES, bytes: &linked }).patches() {
            code[(patch.address - START) as usize..][..patch.bytes.len()].copy_from_slice(patch.bytes);
        }
        Self { code, trampolines: linked, ..Self::default() }
    }

    /// Each bit of `choices` is the zero flag at one conditional jump.
    pub fn run(mut self, entry: Offset, choices: u64) -> Vec<Happening> {
        self.stack.push(OUTSIDE);
        let (mut from, mut pc, mut branches) = (OUTSIDE, entry.0, 0);
        while pc != OUTSIDE && branches < MAX_BRANCHES {
            self.watch_entry(from, pc);
            from = pc;
            pc = match pc {
                ANCHORED.. => {
                    self.stack.push(pc - ANCHORED);
                    self.record_return();
                    self.pop()
                }
                ROUTINES.. => self.routine(pc - ROUTINES),
                EXTERNAL => {
                    self.log.push(Happening::Called(
                        self.stack.iter().map(|address| address % ANCHORED).collect(),
                    ));
                    self.ret()
                }
                _ => {
                    let instruction =
                        Decoder::with_ip(64, self.memory(pc), pc, DecoderOptions::NONE).decode();
                    let zero = choices >> branches & 1 != 0;
                    branches += u32::from(instruction.is_jcc_short_or_near());
                    self.execute(&instruction, zero)
                }
            };
        }
        // A run that was cut off may stop on either side of a probe.
        while pc != OUTSIDE && self.log.pop_if(|last| !matches!(last, Happening::Executed(..))).is_some() {}
        self.log
    }

    fn memory(&self, address: u64) -> &[u8] {
        match address {
            TRAMPOLINES.. => &self.trampolines[(address - TRAMPOLINES) as usize..],
            _ => &self.code[(address - START) as usize..],
        }
    }

    fn execute(&mut self, instruction: &Instruction, zero: bool) -> u64 {
        let next = instruction.next_ip();
        let operand = || match instruction.ip_rel_memory_address() {
            _ if !instruction.is_ip_rel_memory_operand() => {
                instruction.try_immediate(0).unwrap_or(instruction.near_branch_target())
            }
            SLOT => EXTERNAL,
            address => u64::from_le_bytes(*self.memory(address).first_chunk().unwrap()),
        };
        match instruction.mnemonic() {
            Mnemonic::Jmp => return operand(),
            Mnemonic::Je | Mnemonic::Jne if zero == (instruction.mnemonic() == Mnemonic::Je) => {
                return operand();
            }
            Mnemonic::Je | Mnemonic::Jne | Mnemonic::Nop => {}
            Mnemonic::Call => {
                let target = operand();
                self.stack.push(next);
                return target;
            }
            Mnemonic::Ret => return self.ret(),
            Mnemonic::Push => self.stack.push(operand()),
            Mnemonic::Lea if instruction.op0_register() == Register::RSP => drop(self.pop()),
            Mnemonic::Int3 | Mnemonic::INVALID => {
                panic!("ran into overwritten code at {:#x}", instruction.ip())
            }
            _ => {
                let address = instruction.memory_displacement64();
                self.log.push(Happening::Executed(
                    instruction.code(),
                    instruction.len(),
                    address,
                    self.stack.len(),
                ));
            }
        }
        next
    }

    fn routine(&mut self, number: u64) -> u64 {
        let is = |routine: Routine| number == routine as u64;
        if is(Routine::Enter) || is(Routine::EnterAndMark) {
            let (back, kind) = (self.pop(), self.pop());
            self.record_entry(kind as u32);
            self.marked.extend(self.stack.last().filter(|_| is(Routine::EnterAndMark)));
            return back;
        }
        let target = (is(Routine::Anchor) || is(Routine::AnchorIfMarked)).then(|| self.pop());
        let caller = self.pop();
        let wanted = (is(Routine::Return) || is(Routine::Anchor) || self.marked.contains(&caller))
            && caller < ANCHORED;
        self.stack.push(if wanted && target.is_some() { caller + ANCHORED } else { caller });
        target.unwrap_or_else(|| {
            if wanted {
                self.record_return();
            }
            self.pop()
        })
    }

    fn pop(&mut self) -> u64 {
        self.stack.pop().unwrap()
    }

    fn ret(&mut self) -> u64 {
        if self.watched.is_some() {
            self.record_return();
        }
        self.pop()
    }

    /// A jump to a function's first byte from within it is a loop.
    fn watch_entry(&mut self, from: u64, pc: u64) {
        let Some((module, hooks)) = self.watched else { return };
        let hook = hooks.iter().find(|hook| hook.entry == Offset(pc));
        if let Some(hook) = hook.filter(|_| module.unit_at(Offset(from)) != module.unit_at(Offset(pc))) {
            self.record_entry(hook.kind);
        }
    }

    fn record_entry(&mut self, kind: u32) {
        self.open.push((kind, self.stack.len()));
        self.log.push(Happening::Entered(kind));
    }

    fn record_return(&mut self) {
        while let Some((kind, _)) = self.open.pop_if(|(_, depth)| *depth == self.stack.len()) {
            self.log.push(Happening::Returned(kind));
        }
    }
}
