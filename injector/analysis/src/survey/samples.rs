//! The time of each sampled function.

use std::cmp::Reverse;

use itt_trace::{Distribution, Nanos, Sample};

use crate::SampledFunction;
use crate::names::Names;

/// For a program that was never caught running.
const DEFAULT_PERIOD: Nanos = Nanos(1_000_000);

#[derive(Default)]
pub struct SampleStats {
    count: u64,
    running_weights: Distribution,
    functions: Vec<Sums>,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    running_ns: u64,
    blocked_ns: u64,
    total_ns: u64,
    /// Keeps recursion from counting twice.
    last_sample: u64,
}

impl SampleStats {
    pub fn add(&mut self, sample: &Sample, names: &Names) {
        self.count += 1;
        self.functions.resize(names.functions.len(), Sums::default());
        if !sample.blocked {
            self.running_weights.add(sample.weight);
        }
        let Some((blamed, system)) = names.blame(sample.stack) else { return };
        let sums = &mut self.functions[blamed.0 as usize];
        let own = if sample.blocked { &mut sums.blocked_ns } else { &mut sums.running_ns };
        *own = own.saturating_add(sample.weight.0);
        for function in &sample.stack[system.len()..] {
            let sums = &mut self.functions[function.0 as usize];
            if std::mem::replace(&mut sums.last_sample, self.count) != self.count {
                sums.total_ns = sums.total_ns.saturating_add(sample.weight.0);
            }
        }
    }

    pub fn period(&self) -> Option<Nanos> {
        let ran = self.running_weights.count() > 0;
        (self.count > 0).then(|| if ran { self.running_weights.percentile(50) } else { DEFAULT_PERIOD })
    }

    pub fn into_report(self, names: &Names) -> Vec<SampledFunction> {
        let seen = names.functions.iter().zip(self.functions).filter(|(_, sums)| sums.total_ns > 0);
        let mut functions =
            Vec::from_iter(seen.map(|(function, Sums { running_ns, blocked_ns, total_ns, .. })| {
                let (name, module) = (function.name.clone(), function.module.clone());
                SampledFunction { name, module, running_ns, blocked_ns, total_ns }
            }));
        functions.sort_by_key(|function| Reverse((function.running_ns, function.total_ns)));
        functions
    }
}
