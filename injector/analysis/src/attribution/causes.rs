//! Why one frame took longer than a typical one. `docs/analysis.md` gives the reasoning.

use std::cmp::Reverse;

use itt_trace::Nanos;

use super::ledger::{Ledger, Place, Profile, Spot};
use super::stacks::Node;
pub use super::work::Baseline;
use super::work::{Culprit, share, work_in};
use crate::survey::frames::FrameEntry;
use crate::{Cause, Circumstances, ExplainedFrame, Name, NamedCall};

const MAX_CAUSES: usize = 10;

/// Explains the frames of one name.
pub struct Explainer<'a> {
    pub ledger: &'a Ledger<'a>,
    pub baseline: Baseline,
    pub domain: &'a str,
    pub sampling_period: Nanos,
}

struct Finding<'a> {
    culprit: Culprit,
    name: &'a str,
    extra_ns: u64,
    typical_ns: u64,
    /// It filled more of this frame than it usually does, and did not merely go on for longer.
    grew: bool,
    spot: Spot,
    awaited_by: Option<&'a str>,
}

impl<'a> Explainer<'a> {
    pub fn explain(&self, frame: &FrameEntry, profile: &Profile) -> ExplainedFrame {
        let duration = frame.duration();
        let extra_ns = duration.0.saturating_sub(self.baseline.duration.0);
        let mut findings = self.compare(profile, duration);
        self.move_to_sampled_functions(&mut findings);
        findings.sort_by_key(|finding| Reverse(finding.extra_ns));
        let (mut own, mut others): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|finding| !finding.culprit.elsewhere);
        let unexplained_ns = own.iter().fold(extra_ns, |rest, finding| rest.saturating_sub(finding.extra_ns));
        self.weigh_other_threads(&mut own, &mut others, extra_ns);

        own.append(&mut others);
        own.retain(|finding| finding.extra_ns > (duration.0 / 100).max(self.noise(finding)));
        own.sort_by_key(|finding| Reverse(finding.extra_ns));
        let is_large = unexplained_ns > (extra_ns / 4).max(duration.0 / 20).max(self.sampling_noise());
        ExplainedFrame {
            frame: frame.number,
            frame_type: frame.frame_type.name(),
            tid: self.ledger.names.thread(frame.thread).tid,
            start_ns: frame.start.0,
            duration_ns: duration.0,
            extra_ns,
            unexplained_ns: if is_large { unexplained_ns } else { 0 },
            values: profile.values.clone(),
            causes: own.iter().take(MAX_CAUSES).map(|finding| self.cause(finding, profile)).collect(),
        }
    }

    /// One sample more or less is chance.
    fn sampling_noise(&self) -> u64 {
        self.sampling_period.0.saturating_mul(3) / 2
    }

    fn noise(&self, finding: &Finding) -> u64 {
        if finding.culprit.function.is_some() { self.sampling_noise() } else { 0 }
    }

    /// All that had more time than is typical.
    fn compare(&self, profile: &Profile, duration: Nanos) -> Vec<Finding<'a>> {
        let names = self.ledger.names;
        let findings = work_in(profile, duration, self.ledger).into_iter().filter_map(|(culprit, work)| {
            let typical = self.baseline.typical(culprit);
            let function = culprit.function.map(|function| &names.function(function).name);
            Some(Finding {
                culprit,
                name: function.or(culprit.task.map(|task| &names.label(task).name))?,
                extra_ns: work.nanoseconds.saturating_sub(typical.nanoseconds),
                typical_ns: typical.nanoseconds,
                grew: share(work.nanoseconds, duration) > typical.share + 0.02,
                spot: work.heaviest.1,
                awaited_by: None,
            })
        });
        findings.filter(|finding| finding.extra_ns > self.noise(finding)).collect()
    }

    /// Hands each task's extra time to the functions that samples found in it.
    fn move_to_sampled_functions(&self, findings: &mut Vec<Finding>) {
        let in_same_task = |a: &Finding, b: &Finding| {
            (a.culprit.elsewhere, a.culprit.task) == (b.culprit.elsewhere, b.culprit.task)
        };
        // A task is sorted before the functions in it.
        for group in findings.chunk_by_mut(in_same_task) {
            match group {
                [task, functions @ ..] if task.culprit.function.is_none() => self.divide(task, functions),
                // The hooks saw that the task took no longer, and they know better than samples.
                [first, ..] if first.culprit.task.is_some() => {
                    group.iter_mut().for_each(|function| function.extra_ns = 0)
                }
                _ => {}
            }
        }
        findings.retain(|finding| finding.extra_ns > 0);
    }

    fn divide(&self, task: &mut Finding, functions: &mut [Finding]) {
        let measured_ns = task.extra_ns;
        functions.sort_by_key(|function| Reverse(function.extra_ns));
        for function in functions {
            if function.name == task.name {
                (task.spot, function.extra_ns) = (function.spot, 0);
            }
            function.extra_ns = function.extra_ns.min(task.extra_ns);
            task.extra_ns -= function.extra_ns;
        }
        if task.extra_ns < measured_ns && task.extra_ns <= self.sampling_noise() {
            task.extra_ns = 0;
        }
    }

    /// Other threads are a cause when the frame waited for them. Otherwise they may only have gone on, or
    /// gone on idling, while the frame was held up by something else. Both lists are by falling time.
    fn weigh_other_threads(&self, own: &mut [Finding<'a>], others: &mut Vec<Finding<'a>>, extra_ns: u64) {
        let Ledger { stacks, names, .. } = self.ledger;
        let is = |finding: &Finding, test: &dyn Fn(Node) -> bool| finding.spot.sampled.is_some_and(test);
        let awaits_thread = |node| stacks.awaits_thread(node, names);
        let waiter =
            own.iter().position(|finding| is(finding, &awaits_thread) && finding.extra_ns > extra_ns / 4);
        others.retain(|finding| match waiter {
            Some(_) => !is(finding, &awaits_thread),
            None => finding.grew && !is(finding, &|node| stacks.is_blocked(node)),
        });
        if let Some(waiter) = waiter {
            // What merely went on is the last resort.
            if others.iter().any(|finding| finding.grew && finding.extra_ns > own[waiter].extra_ns / 2) {
                others.retain(|finding| finding.grew);
            }
            if let Some(awaited) = others.first_mut() {
                awaited.awaited_by = Some(own[waiter].name);
                own[waiter].extra_ns = own[waiter].extra_ns.saturating_sub(awaited.extra_ns);
            }
        } else if let Some(first) = own.first().filter(|first| first.extra_ns >= extra_ns / 5 * 4) {
            others.iter_mut().for_each(|finding| finding.extra_ns = finding.extra_ns.min(first.extra_ns));
        }
    }

    fn cause(&self, finding: &Finding, profile: &Profile) -> Cause {
        let Ledger { stacks, names, .. } = self.ledger;
        let Finding { culprit, spot, .. } = *finding;
        let (sampled, task) = (culprit.function.is_some(), culprit.task.map(|task| names.label(task)));
        let functions = spot.sampled.map(|node| stacks.functions(node)).unwrap_or_default();
        let system = names.blame(&functions).map_or(&[][..], |(_, system)| system);
        let circumstances = Circumstances {
            sampled,
            blocked: spot.sampled.is_some_and(|node| stacks.is_blocked(node)),
            system: system.iter().rev().map(|&function| names.function(function).name.clone()).collect(),
            within: task.filter(|_| sampled).map(|task| task.name.clone()),
            thread: if let Place::Thread(thread) = spot.place { Some(names.thread(thread)) } else { None },
            awaited_by: finding.awaited_by.map(String::from),
        };
        let with_values = stacks.tasks(spot.tasks).find_map(|task| {
            let named = |call| NamedCall { name: names.label(task).name.clone(), call };
            Some(profile.calls.get(&(spot.place, task))?.iter().cloned().map(named).collect())
        });
        let domain = task.filter(|_| !sampled).map_or(self.domain, |task| &task.domain);
        Cause {
            name: Name { name: finding.name.into(), domain: domain.into() },
            extra_ns: finding.extra_ns,
            typical_ns: finding.typical_ns,
            detail: circumstances.to_string(),
            circumstances,
            calls: with_values.unwrap_or_default(),
        }
    }
}
