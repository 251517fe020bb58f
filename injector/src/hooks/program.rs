//! Joins the rules that apply to one function into one script, with a reader of its records for each.

use itt_abi::scripts::{COUNTERS, Extent as BlobExtent};
use itt_planner::{Item, Script, text_extent};
use itt_rules::{
    BoundCapture, BoundRule, Ir, Moment, Names, Rule, RuleKind, Scalar, Shape, TextLength, TextOperand, Word,
};
use itt_symbols::Offset;

use super::Part;

/// How much of the stack is copied for `stack = true`.
const STACK_BYTES: u32 = 32 << 10;
const FRAME_POINTER: u16 = 6;

/// A value in a hook's records. In the expression, [`Ir::Saved`] stands for an item of the record, so what
/// depends on the call's duration is worked out by the recorder.
#[derive(Clone, Debug)]
pub struct Field {
    pub at: Moment,
    pub value: Ir,
}

#[derive(Clone, Debug)]
pub struct CaptureReader {
    pub key: String,
    pub description: String,
    pub at: Moment,
    pub form: Form,
    pub names: Option<Names>,
}

/// Each number is that of an item.
#[derive(Clone, Debug)]
pub enum Form {
    Scalar(Scalar, Ir),
    List(Scalar, Vec<Ir>),
    Array(Scalar, usize),
    Text { unit: u8, item: usize },
    Bytes(usize),
}

/// Where one rule finds its values.
#[derive(Clone, Debug, Default)]
pub struct Reader {
    /// The item that holds the probe's verdict on the call.
    pub filter: Option<usize>,
    /// The tests that are left to the recorder.
    pub when: Option<Field>,
    pub every: Option<u32>,
    pub id: Option<Field>,
    pub captures: Vec<CaptureReader>,
    pub amount: Option<CaptureReader>,
    pub x: Option<CaptureReader>,
    pub y: Option<CaptureReader>,
    /// The first of three items: the function's address, the frame pointer, and a copy of the stack.
    pub stack: Option<usize>,
    /// The rule has no use for the call's return.
    pub entry_only: bool,
}

pub struct Binding<'a> {
    pub index: usize,
    pub rule: &'a Rule,
    pub part: Part,
    pub bound: BoundRule,
}

/// The readers are in the order of the bindings.
pub fn compile(bindings: Vec<Binding>, entry: Offset) -> (Script, Vec<Reader>) {
    let mut builder = Builder { script: Script::default(), saved: Vec::new() };
    let mut readers: Vec<_> = bindings.iter().map(|binding| builder.filter(binding)).collect();
    builder.script.gated = readers.iter().all(|reader| reader.filter.is_some());
    for (reader, Binding { rule, part, bound, .. }) in readers.iter_mut().zip(bindings) {
        builder.saved = bound.saved;
        let late = bound.when.filter(|when| when.at == Moment::Exit);
        [reader.when, reader.id] = [late, bound.id]
            .map(|word| word.map(|Word { at, value }| Field { at, value: builder.word(at, value) }));
        reader.captures = bound.captures.into_iter().map(|capture| builder.capture(capture)).collect();
        [reader.amount, reader.x, reader.y] =
            [bound.amount, bound.x, bound.y].map(|capture| Some(builder.capture(capture?)));
        if matches!((&rule.kind, part), (RuleKind::Task { stack: true, .. }, Part::Call | Part::Begin)) {
            let stack = Item::Blob {
                address: Ir::StackPointer,
                count: Ir::Constant(STACK_BYTES.into()),
                unit: 1,
                max: STACK_BYTES,
                extent: BlobExtent::Stack,
            };
            reader.stack = Some(builder.script.entry.len());
            builder.script.entry.extend([
                Item::Word(Ir::Address(entry.0)),
                Item::Word(Ir::General(FRAME_POINTER)),
                stack,
            ]);
        }
        reader.entry_only = match (&rule.kind, part) {
            (_, Part::Begin) => reader.id.as_ref().is_none_or(|id| id.at == Moment::Entry),
            (RuleKind::Task { .. } | RuleKind::Frame { .. }, _) | (_, Part::Within) => false,
            _ => rule.at == Moment::Entry,
        };
    }
    (builder.script, readers)
}

struct Builder {
    script: Script,
    /// Those of the rule in hand.
    saved: Vec<Ir>,
}

impl Builder {
    /// `every` counts the calls that pass the other tests, so the probe counts only if it makes them all.
    fn filter(&mut self, &Binding { index, rule, part, ref bound }: &Binding) -> Reader {
        let when = bound.when.as_ref();
        let every = rule.every.map(u32::from).filter(|_| !matches!(part, Part::End | Part::Within));
        let is_early = when.is_none_or(|when| when.at == Moment::Entry);
        let probe_counts = is_early && rule.within.is_none() && part != Part::Boundary && index < COUNTERS;
        let when = when.filter(|_| is_early).map(|when| when.value.clone());
        let counted = every.filter(|_| probe_counts).map(|every| (index, every));
        let filter = (when.is_some() || counted.is_some())
            .then(|| self.add(Moment::Entry, Item::Filter { when, every: counted }));
        Reader { filter, every: every.filter(|_| !probe_counts), ..Reader::default() }
    }

    fn add(&mut self, at: Moment, item: Item) -> usize {
        let items = if at == Moment::Entry { &mut self.script.entry } else { &mut self.script.exit };
        position_or_push(items, item)
    }

    fn word(&mut self, at: Moment, value: Ir) -> Ir {
        let mut part = |operand: Box<Ir>| Box::new(self.word(at, *operand));
        match value {
            Ir::Duration | Ir::Constant(_) => value,
            _ if !value.nodes().any(|node| *node == Ir::Duration) => {
                let item = Item::Word(self.renumbered(value));
                Ir::Saved(self.add(at, item))
            }
            Ir::Unary(operation, operand) => Ir::Unary(operation, part(operand)),
            Ir::Binary(operation, left, right) => Ir::Binary(operation, part(left), part(right)),
            Ir::Select { condition, then, otherwise } => {
                Ir::Select { condition: part(condition), then: part(then), otherwise: part(otherwise) }
            }
            // Memory cannot be read by then, so the recorder finds this unreadable.
            other => other,
        }
    }

    fn capture(
        &mut self,
        BoundCapture { key, at, shape, names, description }: BoundCapture,
    ) -> CaptureReader {
        let mut blob = |address, count, unit, max, extent| {
            let item = Item::Blob {
                address: self.renumbered(address),
                count: self.renumbered(count),
                unit,
                max,
                extent,
            };
            self.add(at, item)
        };
        let form = match shape {
            Shape::Array { scalar, address, count, max } => {
                Form::Array(scalar, blob(address, count, scalar.size(), max, BlobExtent::Exactly))
            }
            Shape::Bytes { address, count, max } => {
                Form::Bytes(blob(address, count, 1, max, BlobExtent::Exactly))
            }
            Shape::Text { text, max } => {
                let (count, extent) = text_extent(&text.length);
                Form::Text {
                    unit: text.unit_size,
                    item: blob(text.address, count.clone(), text.unit_size, max, extent),
                }
            }
            Shape::Scalar { scalar, value } => Form::Scalar(scalar, self.word(at, value)),
            Shape::List { scalar, values } => {
                Form::List(scalar, values.into_iter().map(|value| self.word(at, value)).collect())
            }
        };
        CaptureReader { key, description, at, form, names }
    }

    /// Makes the expression use the script's saved values, which all its rules share.
    fn renumbered(&mut self, mut value: Ir) -> Ir {
        self.renumber(&mut value);
        value
    }

    fn renumber(&mut self, value: &mut Ir) {
        match value {
            Ir::Saved(index) => *index = position_or_push(&mut self.script.saved, self.saved[*index].clone()),
            Ir::Load(_, operand) | Ir::Unary(_, operand) => self.renumber(operand),
            Ir::Binary(_, left, right) => {
                [left, right].into_iter().for_each(|operand| self.renumber(operand))
            }
            Ir::Select { condition, then, otherwise } => {
                [condition, then, otherwise].into_iter().for_each(|operand| self.renumber(operand))
            }
            Ir::CompareText(left, right) => {
                for operand in [left, right] {
                    let TextOperand::Memory(text) = &mut **operand else { continue };
                    self.renumber(&mut text.address);
                    if let TextLength::AtMost(count) | TextLength::Exactly(count) = &mut text.length {
                        self.renumber(count);
                    }
                }
            }
            _ => {}
        }
    }
}

fn position_or_push<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}
