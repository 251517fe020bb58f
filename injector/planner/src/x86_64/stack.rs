//! Works out where the return address is at each instruction, and who reads it.

use iced_x86::{Instruction as Decoded, Mnemonic, OpKind, Register};
use itt_symbols::{FrameRow, ReturnSlot};

use crate::listing::{Flow, Listing};

pub fn locate_return_address(decoded: &[Decoded], rows: &[FrameRow], listing: &mut Listing) {
    // Assembly often has unwind information that ignores its pushes.
    let stated = |row: &FrameRow| !matches!(row.slot, ReturnSlot::ON_TOP | ReturnSlot::Unknown);
    if rows.iter().any(stated) {
        let mut rows = rows.iter().peekable();
        let mut slot = ReturnSlot::Unknown;
        for instruction in &mut listing.instructions {
            while let Some(row) = rows.next_if(|row| row.start <= instruction.at) {
                slot = row.slot;
            }
            instruction.return_slot = slot;
        }
    } else {
        track(decoded, listing);
    }
    for (one, instruction) in decoded.iter().zip(&mut listing.instructions) {
        instruction.reads_return_address = reads(one, instruction.return_slot);
        // With a frame pointer, this is how arrays of variable length are freed.
        let framed = matches!(instruction.return_slot, ReturnSlot::AboveFramePointer(_));
        let loads = matches!(one.mnemonic(), Mnemonic::Mov | Mnemonic::Xchg) && writes(one, Register::RSP);
        listing.switches_stack |= loads && !framed;
    }
}

fn writes(one: &Decoded, register: Register) -> bool {
    let only_reads = matches!(one.mnemonic(), Mnemonic::Push | Mnemonic::Cmp | Mnemonic::Test);
    one.op0_kind() == OpKind::Register && one.op0_register().full_register() == register && !only_reads
}

fn reads(one: &Decoded, slot: ReturnSlot) -> bool {
    let (base, distance) = match slot {
        ReturnSlot::ON_TOP if one.mnemonic() == Mnemonic::Pop => return true,
        ReturnSlot::AboveStackPointer(distance) => (Register::RSP, distance),
        ReturnSlot::AboveFramePointer(distance) => (Register::RBP, distance),
        ReturnSlot::Elsewhere | ReturnSlot::Unknown => return false,
    };
    // `lock or [rsp], 0` is a fence.
    let uses_value = !matches!(one.mnemonic(), Mnemonic::Lea | Mnemonic::Nop) && !one.has_lock_prefix();
    let place = (one.memory_base(), one.memory_index(), one.memory_displacement64() as i64);
    uses_value && place == (base, Register::None, distance.into())
}

/// The distances from the stack and frame pointers up to the return address.
#[derive(Clone, Copy)]
struct Depth {
    stack: Option<i32>,
    frame: Option<i32>,
}

/// Follows the pushes and pops from the unit's start.
fn track(decoded: &[Decoded], listing: &mut Listing) {
    let start = Depth { stack: (!listing.unit.cold).then_some(0), frame: None };
    let mut seen = vec![false; decoded.len()];
    let mut pending = std::collections::VecDeque::from([(0, start)]);
    while let Some((index, depth)) = pending.pop_front() {
        if seen.get_mut(index).is_none_or(|seen| std::mem::replace(seen, true)) {
            continue;
        }
        let instruction = &mut listing.instructions[index];
        instruction.return_slot = match depth {
            Depth { frame: Some(distance), .. } => ReturnSlot::AboveFramePointer(distance),
            Depth { stack: Some(distance), .. } => ReturnSlot::AboveStackPointer(distance),
            _ => ReturnSlot::Unknown,
        };
        let (flow, after) = (instruction.flow, step(&decoded[index], depth));
        let labels = if flow == Flow::Unknown { listing.labels.as_slice() } else { &[] };
        for target in flow.target().iter().chain(labels).filter_map(|&target| listing.index_of(target)) {
            pending.push_front((target, after));
        }
        match flow {
            // The call may not return, so any other way to the next instruction is believed first.
            Flow::Call => pending.push_back((index + 1, after)),
            _ if flow.falls_through() => pending.push_front((index + 1, after)),
            _ => {}
        }
    }
}

fn step(one: &Decoded, Depth { stack, frame }: Depth) -> Depth {
    let deeper = |base: Option<i32>, bytes: i64| i32::try_from(i64::from(base?).checked_add(bytes)?).ok();
    let constant = one.try_immediate(1).ok().map(|value| i64::from(value as i32));
    let displacement = i64::from(one.memory_displacement32() as i32);
    let stack_after = match one.mnemonic() {
        Mnemonic::Leave => return Depth { stack: deeper(frame, -8), frame: None },
        Mnemonic::Call => stack,
        _ if !writes(one, Register::RSP) => deeper(stack, -i64::from(one.stack_pointer_increment())),
        Mnemonic::Sub => constant.and_then(|bytes| deeper(stack, bytes)),
        Mnemonic::Add => constant.and_then(|bytes| deeper(stack, -bytes)),
        Mnemonic::Mov if one.op1_register() == Register::RBP => frame,
        Mnemonic::Lea if one.memory_base() == Register::RBP => deeper(frame, -displacement),
        Mnemonic::Lea if one.memory_base() == Register::RSP => deeper(stack, -displacement),
        _ => None,
    };
    let frame_after = match one.mnemonic() {
        Mnemonic::Mov if writes(one, Register::RBP) && one.op1_register() == Register::RSP => stack,
        _ if writes(one, Register::RBP) => None,
        _ => frame,
    };
    Depth { stack: stack_after, frame: frame_after }
}
