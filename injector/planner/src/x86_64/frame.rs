//! A script's stack frame, and the instructions that reach it. r11 points at the return address above it.

use itt_abi::scripts::{Blob, Saved, Values};
use itt_rules::{BinaryOp, Ir, UnaryOp};

use super::emit::Emitter;
use crate::script::{Item, body_length};

/// A distance from r11.
#[derive(Clone, Copy)]
pub struct Slot(pub i32);

impl Slot {
    pub fn plus(self, bytes: usize) -> Self {
        Self(self.0 + bytes as i32)
    }
}

/// Registers, as instructions number them.
pub const RAX: u8 = 0;
pub const RCX: u8 = 1;
pub const RDX: u8 = 2;
pub const RSI: u8 = 6;
const R11: u8 = 11;

pub const LOAD: u8 = 0x8b;
pub const STORE: u8 = 0x89;
pub const LEA: u8 = 0x8d;

const FLAGS: Slot = Slot(-8);
const SCRATCH: [(u8, Slot); 5] =
    [(RAX, Slot(-16)), (RCX, Slot(-24)), (RDX, Slot(-32)), (RSI, Slot(-40)), (R11, Slot(-48))];
/// Every exception masked, and rounding to nearest.
const DEFAULT_MXCSR: u32 = 0x1f80;

pub struct Frame {
    size: i32,
    /// Present if the script reads memory.
    pub guard_token: Option<Slot>,
    /// Present if it does floating-point arithmetic: xmm0, xmm1, then the program's MXCSR and ours.
    pub vectors: Option<Slot>,
    /// A [`Saved`], and then whether it was found.
    pub saved: Slot,
    pub temporaries: Slot,
    pub values: Slot,
}

impl Frame {
    pub fn new(items: &[Item], to_save: &[Ir], uses_saved: bool) -> Self {
        let expressions: Vec<_> = items.iter().flat_map(Item::expressions).chain(to_save).collect();
        let any =
            |test: fn(&Ir) -> bool| expressions.iter().flat_map(|expression| expression.nodes()).any(test);
        let blobs = items.iter().filter(|item| matches!(item, Item::Blob { .. })).count();
        let mut size = 8 + 8 * SCRATCH.len() as i32;
        let mut take = |bytes: usize| {
            size += bytes as i32;
            Slot(-size)
        };
        let reads = blobs > 0 || any(|node| matches!(node, Ir::Load(..) | Ir::CompareText(..)));
        let guard_token = reads.then(|| take(8));
        let vectors = any(is_floating).then(|| take(40));
        let saved = take(if uses_saved { size_of::<Saved>() + 8 } else { 0 });
        let temporaries =
            take(expressions.iter().map(|expression| super::expression::room(expression)).max().unwrap_or(0));
        let values = take(size_of::<Values>() + 8 * body_length(items.len()) + blobs * size_of::<Blob>());
        Self { size, guard_token, vectors, saved, temporaries, values }
    }

    pub fn empty() -> Self {
        Self::new(&[], &[], false)
    }

    /// Where the program's value of a register is, if the script has changed the register.
    pub fn keeping(register: u8) -> Option<Slot> {
        SCRATCH.iter().find(|&&(kept, _)| kept == register).map(|&(_, slot)| slot)
    }
}

fn is_floating(node: &Ir) -> bool {
    use BinaryOp::*;
    match node {
        Ir::Unary(operation, _) => !matches!(operation, UnaryOp::Extend(_)),
        Ir::Binary(operation, ..) => {
            matches!(
                operation,
                DoubleAdd
                    | DoubleSubtract
                    | DoubleMultiply
                    | DoubleDivide
                    | DoubleEqual
                    | DoubleLess
                    | DoubleLessOrEqual
            )
        }
        // The high half is read through memory.
        Ir::Vector { high, .. } => *high,
        _ => false,
    }
}

impl Emitter<'_> {
    /// An instruction on 64 bits with a register, or an opcode extension, and a slot.
    pub fn with_slot(&mut self, opcode: u8, register: u8, slot: Slot) {
        self.encode(&[0x49 | (register >> 3) << 2, opcode], register, slot);
    }

    /// The same for any instruction. The opcode includes a REX prefix that selects r11.
    pub fn encode(&mut self, opcode: &[u8], register: u8, Slot(distance): Slot) {
        self.out.bytes(opcode);
        let operands = (register & 7) << 3 | (R11 & 7);
        match i8::try_from(distance) {
            Ok(distance) => self.out.bytes(&[0x40 | operands, distance as u8]),
            Err(_) => {
                self.out.bytes(&[0x80 | operands]);
                self.out.bytes(&distance.to_le_bytes());
            }
        }
    }

    pub fn store_32(&mut self, slot: Slot, value: u32) {
        self.encode(&[0x41, 0xc7], 0, slot);
        self.out.bytes(&value.to_le_bytes());
    }

    pub fn store_zero(&mut self, slot: Slot) {
        self.with_slot(0xc7, 0, slot);
        self.out.bytes(&[0; 4]);
    }

    pub fn open_frame(&mut self, frame: &Frame) {
        self.pushed(0);
        self.move_stack(-frame.size);
        self.pushed(frame.size as u16);
        let [.., (_, r11)] = SCRATCH;
        for (opcode, distance) in [(STORE, frame.size + r11.0), (LEA, frame.size)] {
            // mov [rsp + distance], r11; lea r11, [rsp + distance]
            self.out.bytes(&[0x4c, opcode, 0x9c, 0x24]);
            self.out.bytes(&distance.to_le_bytes());
        }
        SCRATCH[..4].iter().for_each(|&(register, slot)| self.with_slot(STORE, register, slot));
        // lahf; seto al
        self.out.bytes(&[0x9f, 0x0f, 0x90, 0xc0]);
        self.with_slot(STORE, RAX, FLAGS);
        if let Some(vectors) = frame.vectors {
            self.move_vectors(vectors, 0x11);
            // stmxcsr, then ldmxcsr
            self.encode(&[0x41, 0x0f, 0xae], 3, vectors.plus(32));
            self.store_32(vectors.plus(36), DEFAULT_MXCSR);
            self.encode(&[0x41, 0x0f, 0xae], 2, vectors.plus(36));
        }
    }

    /// Says that the code from here on runs inside the frame, after code that has left it.
    pub fn resume_frame(&mut self, frame: &Frame) {
        self.pushed(frame.size as u16);
    }

    pub fn close_frame(&mut self, frame: &Frame) {
        if let Some(vectors) = frame.vectors {
            self.move_vectors(vectors, 0x10);
            self.encode(&[0x41, 0x0f, 0xae], 2, vectors.plus(32));
        }
        self.with_slot(LOAD, RAX, FLAGS);
        // add al, 0x7f; sahf
        self.out.bytes(&[0x04, 0x7f, 0x9e]);
        SCRATCH.iter().for_each(|&(register, slot)| self.with_slot(LOAD, register, slot));
        self.move_stack(frame.size);
        self.pushed(0);
    }

    /// `movups` of xmm0 and xmm1, which leaves their upper halves alone.
    fn move_vectors(&mut self, vectors: Slot, direction: u8) {
        (0..2).for_each(|register| {
            self.encode(&[0x41, 0x0f, direction], register, vectors.plus(16 * usize::from(register)))
        });
    }
}
