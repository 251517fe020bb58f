//! Generates each region's trampoline: its moved instructions, with the probes between them.

use iced_x86::Instruction as Decoded;
use itt_abi::events::kind;
use itt_abi::probes::{Callout, RED_ZONE, Routine, SKIP_SYSTEM_CALL};
use itt_abi::trampolines::Origin;
use itt_symbols::{Code, Offset};

use super::link::{Assembler, Detour, Target, Trampolines};
use super::sites::Site;
use super::{JUMP_SIZE, decode};
use crate::listing::{Flow, Instruction};
use crate::plan::{Condition, EntryProbe, ExitProbe, Probes};
use crate::regions::{Link, Region, Regions};
use crate::{Hook, Survey};

pub const JMP: u8 = 0xe9;
const RET: u8 = 0xc3;
const PUSH_IMMEDIATE: u8 = 0x68;
/// Opcode 0xff takes one of these in its ModRM byte.
pub const CALL_INDIRECT: u8 = 2 << 3;
const JMP_INDIRECT: u8 = 4 << 3;
const PUSH_INDIRECT: u8 = 6 << 3;
const RIP_RELATIVE: u8 = 0b101;
const RIP_RELATIVE_SIZE: u8 = 6;

pub fn trampolines(survey: &mut Survey, regions: &Regions, probes: &Probes) -> Trampolines {
    let mut emitter = Emitter {
        code: survey.code,
        probes,
        out: Assembler::new(survey.origin),
        at: Offset(0),
        anchored: Vec::new(),
    };
    for region in regions.iter() {
        let Some((listing, first)) = survey.locate(region.start) else { continue };
        let count = listing.instructions[first..].partition_point(|instruction| instruction.at < region.end);
        emitter.region(region, &listing.instructions[first..first + count]);
    }
    for (hook, label) in std::mem::take(&mut emitter.anchored) {
        // To an unwinder, the stack is as it was at the function's entry.
        emitter.at = hook.entry;
        emitter.out.label(label);
        emitter.exit_script(&hook, None, true);
        emitter.out.bytes(&[RET]);
    }
    emitter.out.finish(survey.code)
}

pub(super) struct Emitter<'a> {
    pub code: &'a dyn Code,
    probes: &'a Probes,
    pub out: Assembler,
    /// The instruction that the code being generated stands for.
    at: Offset,
    /// The scripts that anchors will run, each with its label.
    anchored: Vec<(Hook, Target)>,
}

impl Emitter<'_> {
    fn region(&mut self, region: &Region, instructions: &[Instruction]) {
        let Some((last, others)) = instructions.split_last() else { return };
        // Reaching the trampoline by a call leaves the processor expecting the return that the moved call
        // will get. Only a function's first region ends in a call, so nothing lies below the stack.
        let by_call = last.flow == Flow::Call
            && region.link == Link::Jump
            && region.end - region.start >= JUMP_SIZE
            && others.iter().all(|instruction| instruction.flow == Flow::Next);
        self.out.start_region(*region, if by_call { Detour::Call } else { Detour::Jump });
        self.at = region.start;
        if by_call {
            self.pushed(8);
            self.move_stack(8);
        }
        for instruction in instructions {
            self.instruction(instruction, instruction.at != region.start);
        }
        if last.flow.falls_through() && last.flow != Flow::Call {
            self.at = region.end;
            self.pushed(0);
            self.out.relative(&[JMP], Target::Code(region.end), 0);
        }
    }

    fn instruction(&mut self, instruction: &Instruction, overwritten: bool) {
        self.at = instruction.at;
        self.out.label(Target::Code(self.at));
        self.out.origin(self.at, 0, if overwritten { Origin::REPLACES } else { 0 });
        let site = self.probes.sites.get(&self.at).copied();
        if let Some(Site::Lookup(routine)) = site {
            const LEA_RDX: [u8; 3] = [0x48, 0x8d, 0x15];
            self.out.bytes(&LEA_RDX);
            self.out.bytes(&u32::from(RIP_RELATIVE_SIZE).to_le_bytes());
            self.routine(JMP_INDIRECT, routine);
        }
        if let Some(probe) = self.probes.entries.get(&self.at) {
            self.entry(probe);
        }
        self.out.label(Target::PastEntry(self.at));
        match site {
            Some(Site::Landing(callout, push_value)) => self.callout(callout, push_value, true),
            Some(Site::Loader) => self.callout(Callout::Loader, &[0x50], true),
            Some(Site::Switch) => self.record(Routine::Enter, kind::SWITCH),
            Some(Site::BeforeSystemCall | Site::Lookup(_)) | None => {}
        }
        self.out.origin(self.at, 0, Origin::MOVED);
        match self.probes.exits.get(&self.at) {
            Some(probe) => self.exit(instruction, probe),
            None => self.moved(instruction),
        }
        if site == Some(Site::BeforeSystemCall) {
            self.system_call(instruction.end());
        }
    }

    fn entry(&mut self, probe: &EntryProbe) {
        if probe.unanchor {
            self.routine(CALL_INDIRECT, Routine::Unanchor);
        }
        let Some(hook) = &probe.hook else { return };
        let past = Target::PastEntry(self.at);
        match &hook.script {
            Some(script) => self.entry_script(hook, script, probe, past),
            None => self.record(if probe.mark { Routine::EnterAndMark } else { Routine::Enter }, hook.kind),
        }
        if probe.anchor {
            self.anchor(Some(hook).filter(|hook| hook.has_exit_values()), past);
        }
    }

    /// Goes on at `next`, under an anchor that runs this hook's exit script, if one is given.
    fn anchor(&mut self, hook: Option<&Hook>, next: Target) {
        self.push_address(next);
        let Some(hook) = hook else { return self.routine(JMP_INDIRECT, Routine::Anchor) };
        let known =
            self.anchored.iter().rev().find(|(known, _)| known.kind == hook.kind).map(|&(_, label)| label);
        let script = known.unwrap_or_else(|| self.out.local());
        self.anchored.extend(known.is_none().then(|| (hook.clone(), script)));
        self.push_address(script);
        self.pushed(16);
        self.routine(JMP_INDIRECT, Routine::AnchorWithScript);
    }

    fn record(&mut self, routine: Routine, kind: u32) {
        self.out.bytes(&[PUSH_IMMEDIATE]);
        self.out.bytes(&kind.to_le_bytes());
        self.pushed(8);
        self.routine(CALL_INDIRECT, routine);
        self.pushed(0);
    }

    fn exit(&mut self, instruction: &Instruction, probe: &ExitProbe) {
        // A condition can be asked only once, so an exit with several uses does without.
        let sole = probe.scripts.first().filter(|_| probe.scripts.len() == 1 && probe.plain.is_none());
        let condition = sole.map(|&(_, condition)| condition);
        if probe.scripts.is_empty() {
            self.plain_exit(instruction, probe.plain.unwrap_or(Condition::Always));
        } else if instruction.flow == Flow::Return {
            probe.scripts.iter().for_each(|(hook, _)| self.exit_script(hook, condition, sole.is_some()));
            if sole.is_some() { self.out.bytes(&[RET]) } else { self.routine(JMP_INDIRECT, Routine::Return) }
        } else {
            let not_taken = self.out.local();
            if let Flow::Branch(_) = instruction.flow {
                self.out.relative(&[0x0f, 0x80 | (self.condition(instruction) ^ 1)], not_taken, 0);
            }
            for (hook, _) in &probe.scripts {
                let next = self.out.local();
                self.jump_unless_wanted(hook, condition, next);
                self.anchor(Some(hook).filter(|hook| hook.has_exit_values()), next);
                self.out.label(next);
                self.pushed(0);
            }
            if probe.plain.is_some() {
                self.plain_exit(instruction, Condition::Always)
            } else {
                self.moved(instruction)
            }
            self.out.label(not_taken);
        }
    }

    fn plain_exit(&mut self, instruction: &Instruction, condition: Condition) {
        let (on_return, on_leave) = match condition {
            Condition::Always => (Routine::Return, Routine::Anchor),
            Condition::IfMarked => (Routine::ReturnIfMarked, Routine::AnchorIfMarked),
        };
        match instruction.flow {
            Flow::Return => return self.routine(JMP_INDIRECT, on_return),
            Flow::Jump(target) => self.push_address(Target::Original(target)),
            Flow::Branch(target) => {
                self.out.bytes(&[0x70 | (self.condition(instruction) ^ 1), 2 * RIP_RELATIVE_SIZE]);
                self.push_address(Target::Original(target));
            }
            _ => {
                self.copy(instruction, Some(PUSH_INDIRECT));
                self.pushed(8);
            }
        }
        self.routine(JMP_INDIRECT, on_leave);
    }

    fn moved(&mut self, instruction: &Instruction) {
        let target = |to| match self.probes.loops.contains(&instruction.at) {
            true => Target::PastEntry(decode::after_branch_marker(self.code, to)),
            false => Target::Code(to),
        };
        match instruction.flow {
            Flow::Jump(to) => self.out.relative(&[JMP], target(to), 0),
            Flow::Branch(to) => self.out.relative(&[0x0f, 0x80 | self.condition(instruction)], target(to), 0),
            // The callee gets the original return address, which unwinders know.
            Flow::Call => {
                self.push_address(Target::Original(instruction.end()));
                match self.decode(instruction).0 {
                    call if call.is_call_near() => {
                        self.out.relative(&[JMP], Target::Original(Offset(call.near_branch_target())), 0);
                    }
                    _ => self.copy(instruction, Some(JMP_INDIRECT)),
                }
            }
            _ => self.copy(instruction, None),
        }
    }

    /// The system call itself stays where it is. The payload comes back to one of two jumps.
    fn system_call(&mut self, at: Offset) {
        const SYSCALL_SIZE: usize = 2;
        const RESTORE_SIZE: u8 = 8;
        self.at = at;
        self.pushed(0);
        self.callout(Callout::SystemCall, &[0x50], false);
        let jump_over: [u8; SKIP_SYSTEM_CALL as usize] = [0xeb, RESTORE_SIZE + JUMP_SIZE as u8];
        self.out.bytes(&jump_over);
        self.leave_callout();
        self.out.relative(&[JMP], Target::Code(at + SYSCALL_SIZE), 0);
        self.pushed(u16::from(RED_ZONE) + 16);
        self.leave_callout();
    }

    fn callout(&mut self, callout: Callout, push_value: &[u8], leave: bool) {
        self.move_stack(-i32::from(RED_ZONE));
        self.pushed(RED_ZONE.into());
        self.out.bytes(push_value);
        self.pushed(u16::from(RED_ZONE) + 8);
        self.out.bytes(&[0x6a, callout as u8]);
        self.pushed(u16::from(RED_ZONE) + 16);
        self.routine(CALL_INDIRECT, Routine::Callout);
        if leave {
            self.leave_callout();
        }
    }

    fn leave_callout(&mut self) {
        self.move_stack(i32::from(RED_ZONE) + 16);
        self.pushed(0);
    }

    /// `lea rsp, [rsp + distance]`, which leaves the flags alone.
    pub fn move_stack(&mut self, distance: i32) {
        self.out.bytes(&[0x48, 0x8d, 0xa4, 0x24]);
        self.out.bytes(&distance.to_le_bytes());
    }

    pub fn pushed(&mut self, bytes: u16) {
        self.out.origin(self.at, bytes, 0);
    }

    pub fn routine(&mut self, operation: u8, routine: Routine) {
        self.out.relative(&[0xff, operation | RIP_RELATIVE], Target::Routine(routine), 0);
    }

    fn push_address(&mut self, target: Target) {
        let literal = self.out.literal(target);
        self.out.relative(&[0xff, PUSH_INDIRECT | RIP_RELATIVE], literal, 0);
        self.pushed(8);
    }

    fn decode(&self, instruction: &Instruction) -> (Decoded, iced_x86::ConstantOffsets) {
        let mut decoder = decode::decoder(self.code.bytes_from(instruction.at), instruction.at);
        let decoded = decoder.decode();
        (decoded, decoder.get_constant_offsets(&decoded))
    }

    /// The low four bits of a conditional jump's opcode.
    fn condition(&self, instruction: &Instruction) -> u8 {
        let opcode = self.decode(instruction).1.immediate_offset() - 1;
        self.code.bytes_from(instruction.at)[opcode] & 0x0f
    }

    /// Copies an instruction. `operation` turns an indirect jump or call into another use of its operand.
    fn copy(&mut self, instruction: &Instruction, operation: Option<u8>) {
        const BND: u8 = 0xf2;
        const DATA_SEGMENT: u8 = 0x3e;
        let mut bytes = self.code.bytes(instruction.at..instruction.end()).to_vec();
        if let (Some(operation), Some(opcode)) = (operation, bytes.iter().position(|&byte| byte == 0xff)) {
            bytes[opcode + 1] = bytes[opcode + 1] & !(7 << 3) | operation;
            bytes[..opcode]
                .iter_mut()
                .filter(|prefix| **prefix == BND)
                .for_each(|prefix| *prefix = DATA_SEGMENT);
        }
        let (decoded, offsets) = self.decode(instruction);
        if decoded.is_ip_rel_memory_operand() {
            let (head, rest) = bytes.split_at(offsets.displacement_offset());
            self.out.relative(
                head,
                Target::Original(Offset(decoded.ip_rel_memory_address())),
                rest.len() - 4,
            );
            self.out.bytes(&rest[4..]);
        } else {
            self.out.bytes(&bytes);
        }
    }
}
