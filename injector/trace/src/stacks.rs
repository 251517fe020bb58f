//! The distinct call stacks of a recording's samples. Both formats store each once.

use rustc_hash::FxHashMap;

use crate::FunctionKey;

#[derive(Default)]
pub(crate) struct Stacks(FxHashMap<Box<[FunctionKey]>, u64>);

impl Stacks {
    /// The stack's number, counted from 0 in order of appearance, and whether this is its first.
    pub fn number(&mut self, stack: &[FunctionKey]) -> (u64, bool) {
        if let Some(&number) = self.0.get(stack) {
            return (number, false);
        }
        let number = self.0.len() as u64;
        self.0.insert(stack.into(), number);
        (number, true)
    }
}
