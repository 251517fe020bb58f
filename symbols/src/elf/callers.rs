//! Steps from a function's registers to its caller's, by the rules in `.eh_frame`.

use gimli::{
    CfaRule, EhFrame, Encoding, EvaluationResult, Location, Register, RegisterRule, UnwindContext,
    UnwindExpression, UnwindSection, Value, X86_64,
};

use super::Module;
use super::unwind::{Entry, Unwind};
use crate::Offset;

/// Bounds the loops that an expression may hold.
const MAX_OPERATIONS: u32 = 256;

/// The registers that outlive a call, as far as they are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    pub pc: u64,
    pub sp: u64,
    /// The frame pointer, then rbx and r12 to r15.
    pub saved: [Option<u64>; 6],
    /// Functions need not keep it, but the payload's routines find their caller by it.
    pub r11: Option<u64>,
}

const SAVED: [Register; 6] = [X86_64::RBP, X86_64::RBX, X86_64::R12, X86_64::R13, X86_64::R14, X86_64::R15];

impl Registers {
    pub fn frame_pointer(&mut self) -> &mut Option<u64> {
        &mut self.saved[0]
    }

    fn get(&self, register: Register) -> Option<u64> {
        match register {
            X86_64::RA => Some(self.pc),
            X86_64::RSP => Some(self.sp),
            X86_64::R11 => self.r11,
            _ => self.saved[SAVED.iter().position(|&saved| saved == register)?],
        }
    }
}

pub struct UnwindTable<'a> {
    unwind: Option<Unwind<'a>>,
    entries: Vec<Entry>,
}

/// How to find the caller from one instruction.
#[derive(Clone)]
pub struct CallerRule {
    /// Where the code that the rule's entry covers begins.
    pub function: Offset,
    /// The caller was interrupted by a signal, so its address is not one that follows a call.
    pub is_signal_frame: bool,
    encoding: Encoding,
    frame: CfaRule<usize>,
    return_address: Option<RegisterRule<usize>>,
    saved: [Option<RegisterRule<usize>>; 6],
    r11: Option<RegisterRule<usize>>,
}

impl CallerRule {
    /// The function says that nothing called it.
    pub fn is_outermost(&self) -> bool {
        matches!(self.return_address, None | Some(RegisterRule::Undefined))
    }

    pub fn needs_frame_pointer(&self) -> bool {
        matches!(self.frame, CfaRule::RegisterAndOffset { register: X86_64::RBP, .. })
    }
}

impl Module {
    pub fn unwind_table(&self) -> UnwindTable<'_> {
        let unwind = Unwind::new(self);
        UnwindTable { entries: unwind.as_ref().map(Unwind::entries).unwrap_or_default(), unwind }
    }
}

impl UnwindTable<'_> {
    pub fn rule_at(&self, at: Offset) -> Option<CallerRule> {
        let Unwind { section, bases, .. } = self.unwind.as_ref()?;
        let entry = self.entries[..self.entries.partition_point(|entry| entry.code.start <= at)].last()?;
        let parsed = section.fde_from_offset(bases, entry.position, EhFrame::cie_from_offset).ok()?;
        let mut context = UnwindContext::new();
        let row = parsed.unwind_info_for_address(section, bases, &mut context, at.0).ok()?;
        Some(CallerRule {
            function: entry.code.start,
            is_signal_frame: parsed.is_signal_trampoline(),
            encoding: parsed.cie().encoding(),
            frame: row.cfa().clone(),
            return_address: row.register(X86_64::RA),
            saved: SAVED.map(|register| row.register(register)),
            r11: row.register(X86_64::R11),
        })
    }

    /// `read` gives a word of the stack. An outermost function is taken to have been called like any other.
    pub fn caller(
        &self,
        rule: &CallerRule,
        callee: &Registers,
        read: &dyn Fn(u64) -> Option<u64>,
    ) -> Option<Registers> {
        let evaluate = |expression, frame| self.evaluate(expression, rule.encoding, frame, callee, read);
        let frame = match rule.frame {
            CfaRule::RegisterAndOffset { register, offset } => {
                callee.get(register)?.wrapping_add_signed(offset)
            }
            CfaRule::Expression(expression) => evaluate(expression, None)?,
        };
        let restore = |rule: &Option<RegisterRule<usize>>, current: Option<u64>| match *rule {
            None | Some(RegisterRule::SameValue) => current,
            // Compilers do not say when an epilogue has popped a register.
            Some(RegisterRule::Offset(offset)) if frame.wrapping_add_signed(offset) < callee.sp => current,
            Some(RegisterRule::Offset(offset)) => read(frame.wrapping_add_signed(offset)),
            Some(RegisterRule::ValOffset(offset)) => Some(frame.wrapping_add_signed(offset)),
            Some(RegisterRule::Register(other)) => callee.get(other),
            Some(RegisterRule::Expression(expression)) => read(evaluate(expression, Some(frame))?),
            Some(RegisterRule::ValExpression(expression)) => evaluate(expression, Some(frame)),
            Some(_) => None,
        };
        let pc = if rule.is_outermost() {
            read(frame.wrapping_sub(8))
        } else {
            restore(&rule.return_address, None)
        };
        let saved = std::array::from_fn(|index| restore(&rule.saved[index], callee.saved[index]));
        Some(Registers { pc: pc?, sp: frame, saved, r11: restore(&rule.r11, callee.r11) })
    }

    fn evaluate(
        &self,
        expression: UnwindExpression<usize>,
        encoding: Encoding,
        frame: Option<u64>,
        registers: &Registers,
        read: &dyn Fn(u64) -> Option<u64>,
    ) -> Option<u64> {
        let mut evaluation = expression.get(&self.unwind.as_ref()?.section).ok()?.evaluation(encoding);
        evaluation.set_max_iterations(MAX_OPERATIONS);
        frame.into_iter().for_each(|frame| evaluation.set_initial_value(frame));
        let mut step = evaluation.evaluate();
        loop {
            step = match step.ok()? {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(Value::Generic(read(address)?))
                }
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(registers.get(register)?))
                }
                _ => return None,
            };
        }
        match evaluation.as_result().first()?.location {
            Location::Address { address } => Some(address),
            _ => None,
        }
    }
}
