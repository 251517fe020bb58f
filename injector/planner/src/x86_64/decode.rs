//! Turns a unit's bytes into a listing.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction as Decoded, Mnemonic, OpKind, Register};
use itt_symbols::{Code, Offset, ReturnSlot, Unit};

use super::{indirect, scan, stack};
use crate::listing::{Flow, Instruction, Listing};

const BRANCH_MARKER: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

pub fn decoder(bytes: &[u8], at: Offset) -> Decoder<'_> {
    Decoder::with_ip(64, bytes, at.0, DecoderOptions::NONE)
}

/// Up to the first bytes that are no instruction.
pub fn sweep<'a>(code: &'a dyn Code, unit: &Unit) -> impl Iterator<Item = Decoded> + use<'a> {
    decoder(code.bytes(unit.start..unit.limit), unit.start)
        .into_iter()
        .take_while(|decoded| !decoded.is_invalid())
}

/// `endbr64` must stay where indirect calls land.
pub fn after_branch_marker(code: &dyn Code, at: Offset) -> Offset {
    at + if code.bytes_from(at).starts_with(&BRANCH_MARKER) { BRANCH_MARKER.len() } else { 0 }
}

/// If the code here only jumps through a fixed pointer, as a PLT stub does: the place of that pointer.
pub fn stub_slot(code: &dyn Code, at: Offset) -> Option<Offset> {
    let at = after_branch_marker(code, at);
    let jump = decoder(code.bytes_from(at), at).decode();
    (jump.is_jmp_near_indirect() && jump.is_ip_rel_memory_operand())
        .then(|| Offset(jump.ip_rel_memory_address()))
}

/// The constant that the instruction may be using as an address.
pub fn address_in(decoded: &Decoded) -> Option<Offset> {
    let absolute = |kind| match kind {
        OpKind::Memory if decoded.memory_displ_size() >= 4 => Some(decoded.memory_displacement64()),
        OpKind::Immediate32 => Some(decoded.immediate32().into()),
        OpKind::Immediate32to64 | OpKind::Immediate64 => Some(decoded.immediate(decoded.op_count() - 1)),
        _ => None,
    };
    let wanted =
        matches!(decoded.mnemonic(), Mnemonic::Lea | Mnemonic::Mov | Mnemonic::Movsxd | Mnemonic::Jmp);
    wanted.then(|| decoded.op_kinds().find_map(absolute)).flatten().map(Offset)
}

/// The addresses that the unit loads into registers, directly or from fixed pointers, in order.
pub fn addresses_taken(code: &dyn Code, unit: &Unit) -> Vec<Offset> {
    let taken = |decoded: Decoded| match address_in(&decoded)? {
        pointer if decoded.mnemonic() == Mnemonic::Mov && decoded.op1_kind() == OpKind::Memory => {
            code.pointer_at(pointer)
        }
        address => Some(address),
    };
    let mut found: Vec<_> = sweep(code, unit).filter_map(taken).collect();
    found.sort_unstable();
    found.dedup();
    found
}

/// Also returns the places that the unit reveals as entered other than by its own direct jumps.
pub fn list(code: &dyn Code, unit: Unit, is_pinned: &dyn Fn(Offset) -> bool) -> (Listing, Vec<Offset>) {
    let decoded: Vec<_> = sweep(code, &unit).collect();
    let unwind = code.unwind_info(&unit);
    let mut listing = Listing {
        unit,
        instructions: decoded.iter().map(reduce).collect(),
        jumps: Vec::new(),
        labels: Vec::new(),
        landing_pads: unwind.landing_pads,
        opaque: false,
        uses_red_zone: decoded
            .iter()
            .any(|one| one.memory_base() == Register::RSP && (one.memory_displacement64() as i64) < 0),
        switches_stack: false,
    };
    let mut pins = listing.landing_pads.clone();
    for (index, one) in decoded.iter().enumerate() {
        if one.op0_kind() != OpKind::NearBranch64 {
            // Such as the label that a signal handler continues at.
            let label = one.is_ip_rel_memory_operand().then(|| Offset(one.ip_rel_memory_address()));
            pins.extend(label.filter(|&label| listing.contains(label)));
            continue;
        }
        let target = Offset(one.near_branch_target());
        let inside = listing.contains(target);
        if one.is_call_near() {
            let is_function = target == unit.start || code.named_places().binary_search(&target).is_ok();
            // A call that is only a way to push an address.
            listing.opaque |= inside && target < unit.end && !is_function;
        } else if inside && listing.index_of(target).is_some() {
            listing.jumps.push((target, index));
            continue;
        }
        pins.push(target);
    }
    listing.jumps.sort_unstable();

    let decoded_end = listing.instructions.last().map_or(unit.start, Instruction::end);
    if decoded_end < unit.limit {
        listing.opaque |= decoded_end < unit.end;
        scan::long_jump_targets(code.bytes(decoded_end..unit.limit), decoded_end, |target| pins.push(target));
    }
    let tables = indirect::find_labels(code, &decoded, &mut listing);
    stack::locate_return_address(&decoded, &unwind.rows, &mut listing);
    indirect::classify(code, &decoded, &tables, &mut listing, is_pinned);
    pins.extend(&listing.labels);
    (listing, pins)
}

fn reduce(decoded: &Decoded) -> Instruction {
    let target = Offset(decoded.near_branch_target());
    let direct = decoded.op0_kind() == OpKind::NearBranch64;
    let (flow, movable) = match decoded.flow_control() {
        // A blocked thread would stand in a trampoline, where debuggers cannot find its callers.
        _ if decoded.mnemonic() == Mnemonic::Syscall => (Flow::Next, false),
        FlowControl::Next if decoded.mnemonic() == Mnemonic::Hlt => (Flow::Stop, true),
        FlowControl::Next => (Flow::Next, decoded.mnemonic() != Mnemonic::Endbr64),
        FlowControl::UnconditionalBranch if direct => (Flow::Jump(target), true),
        FlowControl::ConditionalBranch | FlowControl::XbeginXabortXend if direct => {
            (Flow::Branch(target), decoded.is_jcc_short_or_near())
        }
        FlowControl::IndirectBranch => (Flow::Unknown, decoded.is_jmp_near_indirect()),
        FlowControl::Return if decoded.code() == iced_x86::Code::Retnq => (Flow::Return, true),
        FlowControl::Return => (Flow::ReturnAndPop, false),
        FlowControl::Call => (Flow::Call, direct),
        FlowControl::IndirectCall => {
            let uses_stack =
                decoded.memory_base() == Register::RSP || decoded.op0_register() == Register::RSP;
            (Flow::Call, decoded.is_call_near_indirect() && !uses_stack)
        }
        FlowControl::Exception => (Flow::Stop, true),
        FlowControl::Interrupt | FlowControl::XbeginXabortXend => (Flow::Next, false),
        _ => (Flow::Unknown, false),
    };
    Instruction {
        at: Offset(decoded.ip()),
        flow,
        return_slot: ReturnSlot::Unknown,
        length: decoded.len() as u8,
        movable: movable && decoded.memory_base() != Register::EIP,
        filler: matches!(decoded.mnemonic(), Mnemonic::Nop | Mnemonic::Int3),
        reads_return_address: false,
    }
}
