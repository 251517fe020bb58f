//! Compiles an expression into code that leaves its value in rax, using rcx, rdx, rsi, xmm0 and xmm1.

use std::mem::offset_of;

use itt_abi::scripts::{Blob, Extent, Saved, Service, UNREADABLE};
use itt_rules::{BinaryOp, Ir, TextOperand, UnaryOp, Width};
use itt_symbols::Offset;

use super::emit::{Emitter, JMP};
use super::frame::{Frame, LEA, LOAD, RAX, RCX, STORE, Slot};
use super::link::Target;

/// By DWARF number.
const REGISTERS: [u8; 16] = [0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15];
const FIRST_VECTOR: u16 = 17;

pub const JZ: [u8; 2] = [0x0f, 0x84];
pub const JNZ: [u8; 2] = [0x0f, 0x85];
pub const TEST_RAX: [u8; 3] = [0x48, 0x85, 0xc0];
const XMM0_FROM_RAX: [u8; 5] = [0x66, 0x48, 0x0f, 0x6e, 0xc0];
const XMM1_FROM_RCX: [u8; 5] = [0x66, 0x48, 0x0f, 0x6e, 0xc9];
const RAX_FROM_XMM0: [u8; 5] = [0x66, 0x48, 0x0f, 0x7e, 0xc0];

/// The bytes of temporary storage that it needs.
pub fn room(expression: &Ir) -> usize {
    match expression {
        Ir::Vector { .. } => 16,
        Ir::Load(_, operand) | Ir::Unary(_, operand) => room(operand),
        Ir::Binary(_, left, right) => room(left).max(8 + room(right)),
        Ir::Select { condition, then, otherwise } => room(condition).max(room(then)).max(room(otherwise)),
        Ir::CompareText(left, right) => {
            let parts = [left, right]
                .into_iter()
                .filter_map(|text| text_parts(text))
                .flat_map(|(address, count, _)| [address, count]);
            size_of::<[Blob; 2]>() + parts.map(room).max().unwrap_or(0)
        }
        _ => 0,
    }
}

fn text_parts(text: &TextOperand) -> Option<(&Ir, &Ir, Extent)> {
    let TextOperand::Memory(text) = text else { return None };
    let (count, extent) = crate::script::text_extent(&text.length);
    Some((&text.address, count, extent))
}

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub frame: &'a Frame,
    /// The first temporary that is free.
    pub free: Slot,
    /// Where to go if the value is unreadable.
    pub failure: Target,
}

impl Scope<'_> {
    fn after(self, bytes: usize) -> Self {
        Self { free: self.free.plus(bytes), ..self }
    }
}

impl Emitter<'_> {
    pub fn evaluate(&mut self, expression: &Ir, scope: Scope) {
        match expression {
            &Ir::Constant(value) => self.constant(RAX, value),
            &Ir::General(number) => match REGISTERS.get(usize::from(number)) {
                Some(4) => self.evaluate(&Ir::StackPointer, scope),
                Some(&register) => match Frame::keeping(register) {
                    Some(slot) => self.with_slot(LOAD, RAX, slot),
                    None => self.out.bytes(&[0x48 | (register >> 3) << 2, STORE, 0xc0 | (register & 7) << 3]),
                },
                None => self.out.relative(&[JMP], scope.failure, 0),
            },
            &Ir::Vector { register, high } => self.vector(register.wrapping_sub(FIRST_VECTOR), high, scope),
            Ir::StackPointer => self.with_slot(LEA, RAX, Slot(0)),
            &Ir::Address(address) => match self.code.slot_for(Offset(address)) {
                Some(slot) => self.out.relative(&[0x48, LOAD, 0x05], Target::Original(slot), 0),
                None => {
                    let literal = self.out.literal(Target::Original(Offset(address)));
                    self.out.relative(&[0x48, LOAD, 0x05], literal, 0);
                }
            },
            &Ir::Saved(index) => {
                self.with_slot(LOAD, RAX, scope.frame.saved.plus(size_of::<Saved>()));
                self.jump_if(JZ, scope.failure);
                self.with_slot(LOAD, RAX, scope.frame.saved.plus(offset_of!(Saved, values) + 8 * index));
            }
            Ir::Duration => self.out.relative(&[JMP], scope.failure, 0),
            Ir::Tid => self.service(Service::Tid),
            Ir::Load(width, address) => {
                self.evaluate(address, scope);
                self.out.guard(scope.failure);
                // From [rax].
                self.extend(*width, 0x00);
            }
            Ir::Unary(operation, operand) => {
                self.evaluate(operand, scope);
                self.unary(*operation);
            }
            Ir::Binary(operation, left, right) => {
                self.evaluate(left, scope);
                if let Ir::Constant(value) = **right {
                    self.constant(RCX, value);
                } else {
                    self.with_slot(STORE, RAX, scope.free);
                    self.evaluate(right, scope.after(8));
                    // mov rcx, rax
                    self.out.bytes(&[0x48, 0x89, 0xc1]);
                    self.with_slot(LOAD, RAX, scope.free);
                }
                self.binary(*operation, scope.failure);
            }
            Ir::Select { condition, then, otherwise } => {
                let (alternative, done) = (self.out.local(), self.out.local());
                self.evaluate(condition, scope);
                self.jump_if(JZ, alternative);
                self.evaluate(then, scope);
                self.out.relative(&[JMP], done, 0);
                self.out.label(alternative);
                self.evaluate(otherwise, scope);
                self.out.label(done);
            }
            Ir::CompareText(left, right) => self.compare([left, right], scope),
        }
    }

    /// Tests rax.
    pub fn jump_if(&mut self, jump: [u8; 2], target: Target) {
        self.out.bytes(&TEST_RAX);
        self.out.relative(&jump, target, 0);
    }

    pub fn constant(&mut self, register: u8, value: u64) {
        match u32::try_from(value) {
            Ok(value) => self.out.bytes(&[&[0xb8 | register][..], &value.to_le_bytes()].concat()),
            Err(_) => self.out.bytes(&[&[0x48, 0xb8 | register][..], &value.to_le_bytes()].concat()),
        }
    }

    fn vector(&mut self, register: u16, high: bool, scope: Scope) {
        let half = 8 * usize::from(high);
        match (u8::try_from(register), scope.frame.vectors) {
            (Ok(register @ 0..2), Some(kept)) => {
                self.with_slot(LOAD, RAX, kept.plus(16 * usize::from(register) + half))
            }
            (Ok(register @ 0..16), _) => {
                // movups
                self.encode(&[0x41 | (register >> 3) << 2, 0x0f, 0x11], register, scope.free);
                self.with_slot(LOAD, RAX, scope.free.plus(half));
            }
            _ => self.out.relative(&[JMP], scope.failure, 0),
        }
    }

    /// Moves a value of this width into rax, from the operand that `source` encodes.
    fn extend(&mut self, width: Width, source: u8) {
        self.out.bytes(match (width.size, width.signed) {
            (1, false) => &[0x0f, 0xb6],
            (1, true) => &[0x48, 0x0f, 0xbe],
            (2, false) => &[0x0f, 0xb7],
            (2, true) => &[0x48, 0x0f, 0xbf],
            (4, false) => &[0x8b],
            (4, true) => &[0x48, 0x63],
            _ => &[0x48, 0x8b],
        });
        self.out.bytes(&[source]);
    }

    fn unary(&mut self, operation: UnaryOp) {
        const TO_DOUBLE: [u8; 5] = [0xf2, 0x48, 0x0f, 0x2a, 0xc0];
        const TO_INTEGER: [u8; 5] = [0xf2, 0x48, 0x0f, 0x2c, 0xc0];
        let steps: &[&[u8]] = match operation {
            // From rax.
            UnaryOp::Extend(width) => return self.extend(width, 0xc0),
            UnaryOp::SignedToDouble => &[&TO_DOUBLE, &RAX_FROM_XMM0],
            UnaryOp::UnsignedToDouble => &[
                &TO_DOUBLE,
                &TEST_RAX,
                // jns past these; else convert (rax >> 1 | rax & 1), which rounds alike, and double that.
                &[0x79, 20],
                &[0x89, 0xc1, 0x83, 0xe1, 0x01, 0x48, 0xd1, 0xe8, 0x48, 0x09, 0xc8],
                &TO_DOUBLE,
                &[0xf2, 0x0f, 0x58, 0xc0],
                &RAX_FROM_XMM0,
            ],
            UnaryOp::DoubleToSigned => &[&XMM0_FROM_RAX, &TO_INTEGER],
            UnaryOp::DoubleToUnsigned => &[
                &XMM0_FROM_RAX,
                &TO_INTEGER,
                &TEST_RAX,
                // jns past these; else convert xmm0 - 2^63, and set the top bit.
                &[0x79, 29],
                &[0x48, 0xb9, 0, 0, 0, 0, 0, 0, 0xe0, 0x43],
                &XMM1_FROM_RCX,
                &[0xf2, 0x0f, 0x5c, 0xc1],
                &TO_INTEGER,
                &[0x48, 0x0f, 0xba, 0xf8, 63],
            ],
            // cvtss2sd
            UnaryOp::FloatToDouble => &[&XMM0_FROM_RAX, &[0xf3, 0x0f, 0x5a, 0xc0], &RAX_FROM_XMM0],
            // cvtsd2ss; movd eax, xmm0
            UnaryOp::DoubleToFloat => &[&XMM0_FROM_RAX, &[0xf2, 0x0f, 0x5a, 0xc0], &[0x66, 0x0f, 0x7e, 0xc0]],
        };
        self.out.bytes(&steps.concat());
    }

    /// On rax and rcx.
    fn binary(&mut self, operation: BinaryOp, failure: Target) {
        // cmp rax, rcx; setcc al; movzx eax, al
        let compare = |condition: u8| vec![0x48, 0x39, 0xc8, 0x0f, 0x90 | condition, 0xc0, 0x0f, 0xb6, 0xc0];
        let double = |code: &[u8]| [&XMM0_FROM_RAX, &XMM1_FROM_RCX, code, &RAX_FROM_XMM0].concat();
        // cmpsd gives a mask; and eax, 1
        let compare_doubles =
            |predicate| [double(&[0xf2, 0x0f, 0xc2, 0xc1, predicate]), vec![0x83, 0xe0, 0x01]].concat();
        let code = match operation {
            BinaryOp::Add => vec![0x48, 0x01, 0xc8],
            BinaryOp::Subtract => vec![0x48, 0x29, 0xc8],
            BinaryOp::Multiply => vec![0x48, 0x0f, 0xaf, 0xc1],
            BinaryOp::Divide { signed } => return self.divide(signed, failure),
            BinaryOp::Remainder { signed } => {
                self.divide(signed, failure);
                // mov rax, rdx
                vec![0x48, 0x89, 0xd0]
            }
            BinaryOp::ShiftLeft => vec![0x48, 0xd3, 0xe0],
            BinaryOp::ShiftRight { signed } => vec![0x48, 0xd3, if signed { 0xf8 } else { 0xe8 }],
            BinaryOp::And => vec![0x48, 0x21, 0xc8],
            BinaryOp::Or => vec![0x48, 0x09, 0xc8],
            BinaryOp::Xor => vec![0x48, 0x31, 0xc8],
            BinaryOp::Equal => compare(0x4),
            BinaryOp::NotEqual => compare(0x5),
            BinaryOp::Less { signed } => compare(if signed { 0xc } else { 0x2 }),
            BinaryOp::LessOrEqual { signed } => compare(if signed { 0xe } else { 0x6 }),
            BinaryOp::DoubleAdd => double(&[0xf2, 0x0f, 0x58, 0xc1]),
            BinaryOp::DoubleSubtract => double(&[0xf2, 0x0f, 0x5c, 0xc1]),
            BinaryOp::DoubleMultiply => double(&[0xf2, 0x0f, 0x59, 0xc1]),
            BinaryOp::DoubleDivide => double(&[0xf2, 0x0f, 0x5e, 0xc1]),
            BinaryOp::DoubleEqual => compare_doubles(0),
            BinaryOp::DoubleLess => compare_doubles(1),
            BinaryOp::DoubleLessOrEqual => compare_doubles(2),
        };
        self.out.bytes(&code);
    }

    /// Leaves the remainder in rdx.
    pub fn divide(&mut self, signed: bool, failure: Target) {
        // test rcx, rcx
        self.out.bytes(&[0x48, 0x85, 0xc9]);
        self.out.relative(&JZ, failure, 0);
        // xor edx, edx
        self.out.bytes(&[0x31, 0xd2]);
        self.out.bytes(match signed {
            // div rcx
            false => &[0x48, 0xf7, 0xf1],
            // Dividing by -1 can trap, so: cmp rcx, -1; jne 1f; neg rax; jmp 2f; 1: cqo; idiv rcx; 2:
            true => {
                &[0x48, 0x83, 0xf9, 0xff, 0x75, 5, 0x48, 0xf7, 0xd8, 0xeb, 5, 0x48, 0x99, 0x48, 0xf7, 0xf9]
            }
        });
    }

    fn compare(&mut self, texts: [&TextOperand; 2], scope: Scope) {
        let inner = scope.after(size_of::<[Blob; 2]>());
        for (text, slot) in texts.into_iter().zip([scope.free, scope.free.plus(size_of::<Blob>())]) {
            match (text, text_parts(text)) {
                (_, Some((address, count, extent))) => {
                    self.describe_blob(slot, 0, 0, 1, extent);
                    self.locate_blob(slot, address, count, inner);
                }
                (TextOperand::Literal(bytes), _) => {
                    let (text, past) = (self.out.local(), self.out.local());
                    self.out.relative(&[JMP], past, 0);
                    self.out.label(text);
                    self.out.bytes(bytes);
                    self.out.label(past);
                    self.out.relative(&[0x48, LEA, 0x05], text, 0);
                    self.with_slot(STORE, RAX, slot.plus(offset_of!(Blob, address)));
                    self.constant(RAX, bytes.len() as u64);
                    self.with_slot(STORE, RAX, slot.plus(offset_of!(Blob, count)));
                    self.describe_blob(slot, 0, 0, 1, Extent::Exactly);
                }
                (TextOperand::Memory(_), None) => {}
            }
        }
        self.with_slot(LEA, RAX, scope.free);
        self.service(Service::Compare);
        // cmp rax, UNREADABLE
        self.out.bytes(&[0x48, 0x83, 0xf8, UNREADABLE as u8]);
        self.out.relative(&JZ, scope.failure, 0);
    }

    pub fn describe_blob(&mut self, slot: Slot, max: u32, word: u16, unit: u8, extent: Extent) {
        self.store_32(slot.plus(offset_of!(Blob, max)), max);
        self.store_32(
            slot.plus(offset_of!(Blob, word)),
            u32::from(word) | u32::from(unit) << 16 | (extent as u32) << 24,
        );
    }

    /// If either is unreadable, the count is left as it was.
    pub fn locate_blob(&mut self, slot: Slot, address: &Ir, count: &Ir, scope: Scope) {
        for (value, field) in [(address, offset_of!(Blob, address)), (count, offset_of!(Blob, count))] {
            self.evaluate(value, scope);
            self.with_slot(STORE, RAX, slot.plus(field));
        }
    }
}
