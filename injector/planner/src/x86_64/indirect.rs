//! Decides what a unit's indirect jumps are: switches, tail calls, or unknown.
//!
//! Rather than trace which table feeds which jump, every address that the unit mentions is tried as a table
//! of each kind that compilers emit. That finds too many labels, which is safe.

use iced_x86::{Instruction as Decoded, Mnemonic, OpKind, Register};
use itt_symbols::{Code, Offset, ReturnSlot};

use super::{decode, sites};
use crate::listing::{Flow, Listing};

/// How far before a jump its target is computed.
const LOOK_BACK: usize = 10;

#[derive(Default)]
pub struct Tables {
    /// Some table holds distances to labels.
    relative: bool,
    /// The tables that hold addresses of labels.
    absolute: Vec<Offset>,
    /// The unit takes the address of a label of its own, which any variable may then hold.
    takes_labels: bool,
}

impl Tables {
    fn is_through_function_pointer(&self, jump: &Decoded) -> bool {
        jump.is_ip_rel_memory_operand() && !self.takes_labels
    }
}

pub fn find_labels(code: &dyn Code, decoded: &[Decoded], listing: &mut Listing) -> Tables {
    let mut tables = Tables::default();
    if !decoded.iter().any(Decoded::is_jmp_near_indirect) {
        return tables;
    }
    let unit = listing.unit;
    let mut mentioned: Vec<_> = decoded.iter().filter_map(decode::address_in).collect();
    // Code that is not position-independent stores a label with one instruction, which has two addresses.
    let stores = decoded.iter().filter(|one| one.code() == iced_x86::Code::Mov_rm64_imm32);
    mentioned.extend(
        stores.map(|one| Offset(one.immediate32().into())).filter(|&at| listing.index_of(at).is_some()),
    );
    mentioned.sort_unstable();
    mentioned.dedup();
    let is_inner_label = |at: Offset| at > unit.start && at < unit.end && listing.index_of(at).is_some();
    let taken: Vec<_> = mentioned.iter().copied().filter(|&at| is_inner_label(at)).collect();
    tables.takes_labels = !taken.is_empty();
    if decoded.iter().all(|one| !one.is_jmp_near_indirect() || tables.is_through_function_pointer(one)) {
        return tables;
    }
    let mut cold = ColdPart { code, before: unit.start, starts: Vec::new() };
    let cases = most_cases(decoded);
    // Compilers point the entries of impossible cases at the function's end.
    let mut is_label = |&(entry, at): &(u64, Offset)| {
        at == unit.end || listing.index_of(at).is_some() || cold.has_instruction_at(at, entry < cases)
    };

    let mut labels = taken.clone();
    for (index, &table) in mentioned.iter().enumerate() {
        let bytes = code.bytes(table..mentioned.get(index + 1).copied().unwrap_or(Offset(u64::MAX)));
        for &base in std::iter::once(&table).chain(&taken) {
            let targets =
                bytes.as_chunks().0.iter().map(|&entry| base.shifted(i32::from_le_bytes(entry).into()));
            let before = labels.len();
            labels.extend((0..).zip(targets).take_while(&mut is_label).map(|(_, at)| at));
            tables.relative |= labels.len() > before;
        }
        let pointers = (0..bytes.len() / 8).map_while(|entry| code.pointer_at(table + 8 * entry));
        let found: Vec<_> = (0..).zip(pointers).take_while(&mut is_label).map(|(_, at)| at).collect();
        // Without a label of this unit, it is a table of functions.
        if found.iter().any(|&at| is_inner_label(at)) {
            labels.extend(found);
            tables.absolute.push(table);
        }
    }
    let places = code.named_places();
    let named =
        &places[places.partition_point(|&at| at <= unit.start)..places.partition_point(|&at| at < unit.end)];
    labels.extend(named.iter().filter(|&&at| is_inner_label(at)));
    labels.retain(|&at| at != unit.end);
    labels.sort_unstable();
    labels.dedup();
    listing.labels = labels;
    tables
}

/// The size of the largest table, going by the range checks before the jumps.
fn most_cases(decoded: &[Decoded]) -> u64 {
    let jumps = decoded.iter().enumerate().filter(|(_, one)| one.is_jmp_near_indirect());
    let checks = jumps.filter_map(|(index, _)| {
        let mut pairs = decoded[index.saturating_sub(LOOK_BACK)..index].windows(2).rev();
        let check =
            pairs.find(|pair| pair[0].mnemonic() == Mnemonic::Cmp && pair[1].mnemonic() == Mnemonic::Ja)?;
        check[0].try_immediate(1).ok()?.checked_add(1)
    });
    checks.max().unwrap_or(0)
}

/// The other unit that a table leads into. Most linkers put cold code first, and what follows a table leads
/// into later functions, so a later unit counts only for an entry that is known to be part of the table.
struct ColdPart<'a> {
    code: &'a dyn Code,
    before: Offset,
    starts: Vec<Offset>,
}

impl ColdPart<'_> {
    fn has_instruction_at(&mut self, at: Offset, is_in_table: bool) -> bool {
        let Some(unit) = self.code.unit_at(at).map(|index| self.code.units()[index]) else { return false };
        if !unit.cold && at >= self.before && !is_in_table {
            return false;
        }
        if self.starts.first() != Some(&unit.start) {
            self.starts = decode::sweep(self.code, &unit).map(|one| Offset(one.ip())).collect();
        }
        self.starts.binary_search(&at).is_ok()
    }
}

pub fn classify(
    code: &dyn Code,
    decoded: &[Decoded],
    tables: &Tables,
    listing: &mut Listing,
    is_pinned: &dyn Fn(Offset) -> bool,
) {
    let mut computed = false;
    for (index, jump) in decoded.iter().enumerate().filter(|(_, one)| one.is_jmp_near_indirect()) {
        let before = &decoded[index.saturating_sub(LOOK_BACK)..index];
        let flow = if tables.is_through_function_pointer(jump) {
            Flow::Leave(Some(Offset(jump.ip_rel_memory_address())))
        } else if before.iter().rev().take(4).any(|one| sites::is_landing(code.bytes_from(Offset(one.ip()))))
        {
            Flow::Stop
        } else {
            computed = true;
            flow_of(jump, before, listing.instructions[index].return_slot, tables, !listing.labels.is_empty())
        };
        listing.instructions[index].flow = flow;
        listing.opaque |= flow == Flow::Unknown;
    }
    // Code that nothing is known to reach must be reached by a jump that was misjudged.
    let is_orphan = |index: usize| {
        let instruction = listing.instructions[index];
        let reached = |at| {
            let listed = listing.labels.binary_search(&at).is_ok() || listing.landing_pads.contains(&at);
            listed || is_pinned(at) || listing.jumps_to(at).next().is_some()
        };
        let fillers = listing.instructions[..index].iter().rev().take_while(|before| before.filler);
        instruction.at < listing.unit.end
            && !instruction.filler
            && instruction.flow != Flow::Stop
            && listing.follows_end_of_block(index)
            && !fillers.chain([&instruction]).any(|candidate| reached(candidate.at))
    };
    listing.opaque |= computed && (0..decoded.len()).any(is_orphan);
}

fn flow_of(jump: &Decoded, before: &[Decoded], slot: ReturnSlot, tables: &Tables, has_labels: bool) -> Flow {
    let block = || before.iter().rev().take_while(|one| one.flow_control() == iced_x86::FlowControl::Next);
    let register = jump.op0_register();
    let source =
        block().find(|one| register != Register::None && one.op0_register().full_register() == register);
    let is_sum = |one: &Decoded| match one.mnemonic() {
        Mnemonic::Lea => !one.is_ip_rel_memory_operand(),
        mnemonic => matches!(mnemonic, Mnemonic::Add | Mnemonic::Sub),
    };
    if source.is_some_and(is_sum) {
        let loads_distance =
            |one: &Decoded| one.op1_kind() == OpKind::Memory && one.memory_size().size() == 4;
        return if tables.relative && before.iter().any(loads_distance) {
            Flow::Switch
        } else {
            Flow::Unknown
        };
    }
    let reads_table =
        |one: &Decoded| decode::address_in(one).is_some_and(|table| tables.absolute.contains(&table));
    let frees_frame = |one: &Decoded| {
        matches!(one.mnemonic(), Mnemonic::Pop | Mnemonic::Leave) || one.op0_register() == Register::RSP
    };
    match slot {
        ReturnSlot::ON_TOP if !has_labels || block().any(frees_frame) => Flow::Leave(None),
        ReturnSlot::ON_TOP if reads_table(jump) || source.is_some_and(reads_table) => Flow::Switch,
        ReturnSlot::ON_TOP | ReturnSlot::Unknown => Flow::Unknown,
        _ if has_labels => Flow::Switch,
        _ => Flow::Unknown,
    }
}
