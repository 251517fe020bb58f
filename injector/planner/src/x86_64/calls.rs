//! What the instructions around a call tell an unwinder that has no better information.

use iced_x86::{FlowControl, Mnemonic, Register};
use itt_symbols::{Module, Offset};

use super::decode::decoder;

const LONGEST_CALL: usize = 7;
const LONGEST_PROLOGUE: usize = 128;

/// Whether a call instruction can end just here.
pub fn follows_call(module: &Module, at: Offset) -> bool {
    (2..=LONGEST_CALL).any(|length| {
        let start = at.shifted(-(length as i64));
        let decoded = decoder(module.bytes(start, length), start).decode();
        decoded.len() == length && decoded.mnemonic() == Mnemonic::Call
    })
}

/// The bytes that a function puts on the stack before it first calls or jumps.
pub fn least_frame_size(module: &Module, function: Offset) -> u64 {
    let mut decoder = decoder(module.bytes(function, LONGEST_PROLOGUE), function);
    let prologue = decoder.iter().take_while(|decoded| decoded.flow_control() == FlowControl::Next);
    let sizes = prologue.map(|decoded| match (decoded.mnemonic(), decoded.op0_register()) {
        (Mnemonic::Push, _) => 8,
        (Mnemonic::Sub, Register::RSP) => decoded.try_immediate(1).map_or(0, |bytes| (bytes as i64).max(0)),
        (Mnemonic::Add, Register::RSP) => decoded.try_immediate(1).map_or(0, |bytes| -(bytes as i64).min(0)),
        _ => 0,
    });
    sizes.sum::<i64>() as u64
}

/// Whether the instruction here jumps through a fixed pointer, as the stub of an imported function does.
pub fn is_stub(module: &Module, at: Offset) -> bool {
    let decoded = decoder(module.bytes(at, LONGEST_CALL), at).decode();
    decoded.is_jmp_near_indirect() && decoded.is_ip_rel_memory_operand()
}
