//! Interprets the IR as its documentation describes it.

use std::collections::HashMap;

use itt_rules::{BoundRule, Ir, Moment, Scalar, Shape, TextInMemory, TextLength, TextOperand, Width};

pub const RAX: u16 = 0;
pub const RDX: u16 = 1;
pub const RCX: u16 = 2;
pub const RSI: u16 = 4;
pub const RDI: u16 = 5;
pub const XMM0: u16 = 17;
pub const STACK: u64 = 0x7000;
pub const LOAD_BIAS: u64 = 0x50_0000;
const GARBAGE: u64 = 0xdead_beef_dead_beef;

#[derive(Clone, Default)]
pub struct Machine {
    registers: HashMap<u16, u64>,
    memory: HashMap<u64, u8>,
    /// Present at exit.
    saved: Option<Vec<Option<u64>>>,
}

impl Machine {
    pub fn register(mut self, register: u16, value: u64) -> Self {
        self.registers.insert(register, value);
        self
    }

    pub fn memory(mut self, address: u64, bytes: &[u8]) -> Self {
        self.memory.extend((address..).zip(bytes.iter().copied()));
        self
    }

    pub fn words(self, address: u64, words: &[u64]) -> Self {
        self.memory(address, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    }

    /// Each capture as text, for a call that starts in this state and ends in `exit`.
    pub fn call(&self, rule: &BoundRule, exit: Machine) -> Vec<String> {
        let exit = Machine { saved: Some(rule.saved.iter().map(|ir| self.evaluate(ir)).collect()), ..exit };
        let captures = rule.captures.iter().chain(&rule.amount).chain(&rule.x).chain(&rule.y);
        captures
            .map(|capture| if capture.at == Moment::Exit { &exit } else { self }.show(&capture.shape))
            .map(|shown| shown.unwrap_or("<unreadable>".into()))
            .collect()
    }

    pub fn evaluate(&self, ir: &Ir) -> Option<u64> {
        Some(match ir {
            Ir::Constant(value) => *value,
            Ir::General(register) | Ir::Vector { register, high: false } => {
                self.registers.get(register).copied().unwrap_or(GARBAGE)
            }
            Ir::Vector { high: true, .. } => GARBAGE,
            Ir::StackPointer => {
                assert!(self.saved.is_none(), "the stack pointer is read at exit");
                STACK
            }
            Ir::Address(address) => LOAD_BIAS + address,
            Ir::Saved(index) => self.saved.as_ref().expect("a saved value is read at entry")[*index]?,
            Ir::Duration => self.saved.as_ref().map(|_| 1500).expect("the duration is read at entry"),
            Ir::Tid => 77,
            Ir::Load(width, address) => self.load(self.evaluate(address)?, *width)?,
            Ir::Unary(op, operand) => op.apply(self.evaluate(operand)?),
            Ir::Binary(op, left, right) => op.apply(self.evaluate(left)?, self.evaluate(right)?)?,
            Ir::Select { condition, then, otherwise } => {
                self.evaluate(if self.evaluate(condition)? != 0 { then } else { otherwise })?
            }
            Ir::CompareText(left, right) => {
                let units = |operand: &TextOperand| match operand {
                    TextOperand::Literal(bytes) => Some(bytes.iter().map(|&byte| byte.into()).collect()),
                    TextOperand::Memory(text) => self.units(text, u32::MAX),
                };
                units(left)?.cmp(&units(right)?) as i64 as u64
            }
        })
    }

    fn load(&self, address: u64, width: Width) -> Option<u64> {
        let mut bytes =
            (0..width.size).rev().map(|index| self.memory.get(&address.wrapping_add(index.into())));
        Some(extend(bytes.try_fold(0, |value, byte| Some(value << 8 | u64::from(*byte?)))?, width))
    }

    fn elements(&self, address: &Ir, width: Width, count: u64) -> Option<impl Iterator<Item = Option<u64>>> {
        let start = self.evaluate(address)?;
        Some((0..count).map(move |index| self.load(start.wrapping_add(index * u64::from(width.size)), width)))
    }

    fn units(&self, text: &TextInMemory, max: u32) -> Option<Vec<u64>> {
        let (count, stops) = match &text.length {
            TextLength::Terminated => (u64::MAX, true),
            TextLength::AtMost(count) => (self.evaluate(count)?, true),
            TextLength::Exactly(count) => (self.evaluate(count)?, false),
        };
        let width = Width { size: text.unit_size, signed: false };
        let units = self.elements(&text.address, width, count.min(max.into()))?;
        units.take_while(|&unit| !(stops && unit == Some(0))).collect()
    }

    fn show(&self, shape: &Shape) -> Option<String> {
        let array = |scalar: Scalar, address, count, max: u32| {
            let width = Width { size: scalar.size(), signed: scalar.is_signed() };
            show_list(scalar, self.elements(address, width, self.evaluate(count)?.min(max.into()))?)
        };
        match shape {
            Shape::Scalar { scalar, value } => Some(show_scalar(*scalar, self.evaluate(value)?)),
            Shape::List { scalar, values } => {
                show_list(*scalar, values.iter().map(|value| self.evaluate(value)))
            }
            Shape::Array { scalar, address, count, max } => array(*scalar, address, count, *max),
            Shape::Bytes { address, count, max } => array(Scalar::U8, address, count, *max),
            Shape::Text { text, max } => {
                self.units(text, *max)?.into_iter().map(|unit| char::from_u32(unit as u32)).collect()
            }
        }
    }
}

fn show_list(scalar: Scalar, values: impl Iterator<Item = Option<u64>>) -> Option<String> {
    let shown: Option<Vec<String>> = values.map(|value| Some(show_scalar(scalar, value?))).collect();
    Some(format!("[{}]", shown?.join(", ")))
}

fn show_scalar(scalar: Scalar, bits: u64) -> String {
    match scalar {
        Scalar::Float => format!("{:?}", f32::from_bits(bits as u32)),
        Scalar::Double => format!("{:?}", f64::from_bits(bits)),
        Scalar::Pointer => format!("{bits:#x}"),
        _ if scalar.is_signed() => (bits as i64).to_string(),
        _ => bits.to_string(),
    }
}

fn extend(value: u64, width: Width) -> u64 {
    let unused = 64 - 8 * width.size;
    if width.signed { ((value << unused) as i64 >> unused) as u64 } else { value << unused >> unused }
}
