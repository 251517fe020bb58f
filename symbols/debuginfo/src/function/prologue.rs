//! Follows a function's first x86-64 instructions, to learn which incoming value each frame slot receives.
//!
//! Unoptimised code is described only by its slots, which are filled after the hook has run.

use iced_x86::{
    Decoder, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};
use itt_types::Place;
use rustc_hash::FxHashMap;

const MAX_INSTRUCTIONS: usize = 256;
pub const RSP: u16 = 7;
const FIRST_VECTOR: u16 = 17;
/// In the order of their DWARF numbers.
const GENERAL: [Register; 16] = {
    use Register::*;
    [RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15]
};

/// The place of a register that can carry an argument, by its DWARF number.
pub fn argument_register(number: u16) -> Option<Place> {
    match number {
        1 | 2 | 4 | 5 | 8 | 9 => Some(Place::General(number)),
        17..=24 => Some(Place::Vector(number)),
        _ => None,
    }
}

/// Where a byte was at entry: a register and the byte's index in it, or its own stack address and 0.
pub type Origin = Option<(Place, u64)>;

/// The state at the first branch or call. Stack addresses are offsets from the stack pointer at entry.
#[derive(Default)]
pub struct Prologue {
    /// Each register's bytes, lowest first.
    registers: FxHashMap<u16, Vec<Origin>>,
    /// The registers that hold a stack address.
    pointers: FxHashMap<u16, i64>,
    memory: FxHashMap<i64, Origin>,
    first_stores: FxHashMap<i64, Origin>,
    /// The stack pointer and frame pointer once the frame is set up.
    frame: FxHashMap<u16, i64>,
}

impl Prologue {
    pub fn follow(code: &[u8]) -> Self {
        let mut state = Self::default();
        state.pointers.insert(RSP, 0);
        for (number, place) in (0..=24).filter_map(|number| Some((number, argument_register(number)?))) {
            let size = if number < FIRST_VECTOR { 8 } else { 16 };
            state.registers.insert(number, (0..size).map(|byte| Some((place, byte))).collect());
        }
        let mut factory = InstructionInfoFactory::new();
        let mut setting_up = true;
        for instruction in Decoder::new(64, code, 0).into_iter().take(MAX_INSTRUCTIONS) {
            if setting_up && !sets_up_frame(&instruction) {
                setting_up = false;
                state.frame = state.pointers.clone();
            }
            match instruction.flow_control() {
                FlowControl::Next
                    if !instruction.has_rep_prefix() || !instruction.is_string_instruction() => {}
                // The frame of a shrink-wrapped function is set up after its first branch.
                FlowControl::ConditionalBranch
                    if state.frame.get(&RSP) == Some(&0) && state.first_stores.is_empty() =>
                {
                    state.frame.clear();
                    break;
                }
                _ => break,
            }
            // What looked like the end of the frame's set-up may have been room for a call's arguments.
            if !setting_up && instruction.mnemonic() == Mnemonic::Push {
                state.frame.remove(&RSP);
            }
            state.step(&instruction, &mut factory);
        }
        state
    }

    /// The stack address that `register` holds in the function's body.
    pub fn frame_address(&self, register: u16) -> Option<i64> {
        self.frame.get(&register).copied()
    }

    /// Where the first byte that is stored at `address` came from.
    pub fn stored_at(&self, address: i64) -> Origin {
        *self.first_stores.get(&address)?
    }

    fn step(&mut self, instruction: &Instruction, factory: &mut InstructionInfoFactory) {
        let (value, pointer) = (self.moved_value(instruction), self.computed_pointer(instruction));
        let info = factory.info(instruction);
        let writes = |access| !matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess);
        for memory in info.used_memory().iter().filter(|memory| writes(memory.access())) {
            let Some(start) = self.address(memory.base(), memory.index(), memory.displacement()) else {
                continue;
            };
            for byte in 0..memory.memory_size().size() {
                let (address, origin) = (start.wrapping_add(byte as i64), value.get(byte).copied().flatten());
                self.memory.insert(address, origin);
                // `push rax` only makes room.
                if origin.is_some() || instruction.mnemonic() != Mnemonic::Push {
                    self.first_stores.entry(address).or_insert(origin);
                }
            }
        }
        let stack =
            self.pointers.get(&RSP).map(|top| top.wrapping_add(instruction.stack_pointer_increment().into()));
        let written = info.used_registers().iter().filter(|used| writes(used.access()));
        for number in written.filter_map(|used| number(used.register())) {
            self.registers.remove(&number);
            self.pointers.remove(&number);
        }
        if instruction.mnemonic() == Mnemonic::Push {
            self.pointers.extend(stack.map(|top| (RSP, top)));
        } else if let Some(number) = number(instruction.op0_register()) {
            self.pointers.extend(pointer.map(|address| (number, address)));
            if !value.is_empty() && !is_high_byte(instruction.op0_register()) {
                self.registers.insert(number, value);
            }
        }
    }

    /// The bytes that the instruction copies unchanged into its destination.
    fn moved_value(&self, instruction: &Instruction) -> Vec<Origin> {
        use Mnemonic::*;
        let (operand, limit) = match instruction.mnemonic() {
            Mov | Movzx | Movsx | Movsxd | Movaps | Movups | Movapd | Movupd | Movdqa | Movdqu => (1, 16),
            Vmovaps | Vmovups | Vmovapd | Vmovupd | Vmovdqa | Vmovdqu => (1, 16),
            Movss | Movd | Vmovss | Vmovd if instruction.op_count() == 2 => (1, 4),
            Movsd | Movq | Movlpd | Movlps | Vmovsd | Vmovq if instruction.op_count() == 2 => (1, 8),
            Push => (0, 8),
            // Compilers mask a bool, which leaves it as it was.
            And if instruction.try_immediate(1).is_ok_and(|mask| mask == 1) => (0, 1),
            _ => return Vec::new(),
        };
        let bytes: Vec<_> = match instruction.op_kind(operand) {
            OpKind::Register if !is_high_byte(instruction.op_register(operand)) => {
                let register = instruction.op_register(operand);
                let held = number(register).and_then(|number| self.registers.get(&number));
                held.into_iter().flatten().copied().take(register.size()).collect()
            }
            OpKind::Memory => {
                let Some(start) = self.memory_operand(instruction) else { return Vec::new() };
                (0..instruction.memory_size().size() as i64)
                    .map(|byte| self.load(start.wrapping_add(byte)))
                    .collect()
            }
            _ => Vec::new(),
        };
        bytes.into_iter().take(limit).collect()
    }

    /// The stack address that the instruction leaves in its first operand.
    fn computed_pointer(&self, instruction: &Instruction) -> Option<i64> {
        let held = |register: Register| self.address(register, Register::None, 0);
        let immediate = || instruction.try_immediate(1).ok().map(u64::cast_signed);
        match instruction.mnemonic() {
            _ if !instruction.op0_register().is_gpr64() => None,
            Mnemonic::Mov => held(instruction.op1_register()),
            Mnemonic::Lea => self.memory_operand(instruction),
            Mnemonic::Add => Some(held(instruction.op0_register())?.wrapping_add(immediate()?)),
            Mnemonic::Sub => Some(held(instruction.op0_register())?.wrapping_sub(immediate()?)),
            _ => None,
        }
    }

    fn memory_operand(&self, instruction: &Instruction) -> Option<i64> {
        self.address(
            instruction.memory_base(),
            instruction.memory_index(),
            instruction.memory_displacement64(),
        )
    }

    fn address(&self, base: Register, index: Register, displacement: u64) -> Option<i64> {
        let base =
            self.pointers.get(&number(base).filter(|_| base.is_gpr64() && index == Register::None)?)?;
        Some(base.wrapping_add(displacement.cast_signed()))
    }

    fn load(&self, address: i64) -> Origin {
        let incoming = u64::try_from(address).ok().filter(|&offset| offset >= 8);
        self.memory.get(&address).copied().unwrap_or(incoming.map(|offset| (Place::Stack(offset), 0)))
    }
}

fn sets_up_frame(instruction: &Instruction) -> bool {
    match instruction.mnemonic() {
        Mnemonic::Endbr64 | Mnemonic::Nop => true,
        Mnemonic::Push => number(instruction.op0_register()).is_some_and(|n| argument_register(n).is_none()),
        Mnemonic::Mov => {
            (instruction.op0_register(), instruction.op1_register()) == (Register::RBP, Register::RSP)
        }
        Mnemonic::Sub | Mnemonic::Add | Mnemonic::And => instruction.op0_register() == Register::RSP,
        _ => false,
    }
}

fn number(register: Register) -> Option<u16> {
    if register.is_vector_register() {
        return Some(FIRST_VECTOR + register.number() as u16);
    }
    GENERAL.iter().position(|&general| general == register.full_register()).map(|number| number as u16)
}

fn is_high_byte(register: Register) -> bool {
    matches!(register, Register::AH | Register::BH | Register::CH | Register::DH)
}
