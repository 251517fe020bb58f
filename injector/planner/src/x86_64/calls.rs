//! What the instructions around a call tell an unwinder that has no better information.

use iced_x86::{FlowControl, Mnemonic, Register};
use itt_symbols::{Module, Offset};

use super::decode::decoder;

const LONGEST_CALL: usize = 7;
const LONGEST_STUB: usize = 11;
const LONGEST_PROLOGUE: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callee {
    At(Offset),
    /// The call goes through a pointer or a stub.
    Unknown,
}

/// What the call that ends just here calls, if one can end here.
pub fn call_before(module: &Module, at: Offset) -> Option<Callee> {
    // The length of a direct call comes first, since its last bytes may look like an indirect one.
    [5, 2, 3, 4, 6, LONGEST_CALL].into_iter().find_map(|length| {
        let start = at.shifted(-(length as i64));
        let decoded = decoder(module.bytes(start, length), start).decode();
        let target = Offset(decoded.near_branch_target());
        let is_known = decoded.is_call_near() && !is_stub(module, target);
        (decoded.len() == length && decoded.mnemonic() == Mnemonic::Call).then_some(if is_known {
            Callee::At(target)
        } else {
            Callee::Unknown
        })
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
    let mut decoder = decoder(module.bytes(at, LONGEST_STUB), at);
    let decoded = decoder.iter().find(|decoded| decoded.mnemonic() != Mnemonic::Endbr64).unwrap_or_default();
    decoded.is_jmp_near_indirect() && decoded.is_ip_rel_memory_operand()
}
