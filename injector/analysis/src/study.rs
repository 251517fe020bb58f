//! Decides what the second reading of a trace must look at, and puts the report together.

pub mod plan;

use std::collections::BTreeSet;

use itt_trace::{FrameType, Interval, Label};

use self::plan::{FramesPlan, Plan, Sum};
use crate::attribution::attribute;
use crate::attribution::breakdown::{breakdown, named_stacks};
use crate::attribution::causes::{Baseline, Explainer};
use crate::attribution::ledger::Ledger;
use crate::names::Names;
use crate::survey::Survey;
use crate::survey::frames::FrameEntry;
use crate::text::{Counted, Grouped, notes, verdict};
use crate::{Breakdown, Error, ExplainedFrame, FramesReport, Options, Report, Source};

pub fn analyse(source: &(impl Source + ?Sized), options: &Options) -> Result<Report, Error> {
    Ok(study(source, options, false)?.0)
}

/// What only the page shows of the frames of one name.
#[derive(Default)]
pub struct Exhibit {
    /// In order of number, and one in every `stride`.
    pub frames: Vec<FrameEntry>,
    pub stride: u64,
    pub explained: Vec<(ExplainedFrame, Breakdown)>,
    /// For each type that occurs.
    pub types: Vec<(FrameType, Breakdown)>,
}

/// The report, and if they are asked for, an exhibit for each of its `frames`.
pub fn study(
    source: &(impl Source + ?Sized),
    options: &Options,
    with_exhibits: bool,
) -> Result<(Report, Vec<Exhibit>), Error> {
    let mut survey = Survey::of(source, options)?;
    check(&survey)?;
    let wanted = function_filter(&survey.names, options.function.as_deref());

    let mut plan = Plan::default();
    let in_domain = survey.frames.iter().filter(|&(&label, _)| in_domain(&survey, label));
    let frames = Vec::from_iter(
        in_domain.map(|(&label, stats)| plan.add_frames(label, stats, options, with_exhibits)),
    );
    let whole_run =
        (with_exhibits || options.stacks || options.function.is_some() && !options.selects_frames())
            .then(|| plan.add_interval(Interval::ALL));

    let is_needed = !plan.targets.is_empty();
    let mut ledger = Ledger::new(&survey.names, &plan.purposes, plan.targets);
    if is_needed {
        attribute(source, &mut ledger, std::mem::take(&mut survey.long_tasks), plan.explained)?;
    }
    let author = Author { survey: &survey, ledger: &ledger, wanted: &wanted };
    let (frames, exhibits) = frames.iter().map(|plan| author.frames(plan, with_exhibits)).unzip();
    let breakdown =
        whole_run.map(|profile| author.breakdown("the whole run".into(), Sum { profile, frames: 0 }));

    let mut report = Report { breakdown, ..survey.into_report(frames) };
    report.functions.retain(|function| wanted(&function.name.name));
    report.sampled.retain(|function| wanted(&function.name));
    report.groups.retain(|group| wanted(&group.name.name));
    report.notes.splice(..0, notes(&report));
    Ok((report, exhibits))
}

fn in_domain(survey: &Survey, label: Label) -> bool {
    survey.options.selects_domain(&survey.names.label(label).domain)
}

fn function_names(names: &Names) -> impl Iterator<Item = &String> {
    names.labels.iter().map(|label| &label.name).chain(names.functions.iter().map(|function| &function.name))
}

fn function_filter(names: &Names, wanted: Option<&str>) -> impl Fn(&str) -> bool + use<> {
    let is_whole_name = function_names(names).any(|name| Some(&**name) == wanted);
    let wanted = wanted.unwrap_or_default().to_owned();
    move |name| if is_whole_name { name == wanted } else { name.contains(&wanted) }
}

/// Refuses options that name what the trace does not have.
fn check(survey: &Survey) -> Result<(), Error> {
    let Survey { options, names, frames, .. } = survey;
    let require = |kind, wanted: &Option<String>, known: BTreeSet<&String>, fits: fn(&str, &str) -> bool| {
        match wanted {
            Some(wanted) if !known.iter().any(|known| fits(known, wanted)) => Err(Error::Absent {
                kind,
                wanted: wanted.clone(),
                known: known.into_iter().cloned().collect(),
            }),
            _ => Ok(()),
        }
    };
    require("domain", &options.domain, names.labels.iter().map(|label| &label.domain).collect(), str::eq)?;
    require("capture", &options.group_by, names.keys.iter().collect(), str::eq)?;
    require("function", &options.function, function_names(names).collect(), |name, part| {
        name.contains(part)
    })?;

    let mut frames = frames.iter().filter(|&(&label, _)| in_domain(survey, label)).peekable();
    if options.selects_frames() && frames.peek().is_none() {
        return Err(Error::NoFrames);
    }
    match options.frame {
        Some(number) if frames.all(|(_, stats)| stats.slowest.iter().next().is_none()) => {
            Err(Error::Absent { kind: "frame", wanted: number.to_string(), known: Vec::new() })
        }
        _ => Ok(()),
    }
}

/// Writes up what the attribution found.
struct Author<'a> {
    survey: &'a Survey,
    ledger: &'a Ledger<'a>,
    wanted: &'a dyn Fn(&str) -> bool,
}

impl Author<'_> {
    fn frames(&self, plan: &FramesPlan, with_exhibit: bool) -> (FramesReport, Exhibit) {
        let (ledger, options, stats) = (self.ledger, &self.survey.options, &self.survey.frames[&plan.label]);
        let name = ledger.names.label(plan.label);
        let typical =
            plan.baseline.iter().map(|(frame, profile)| (frame.duration(), ledger.profile(*profile)));
        let period = self.survey.sampling_period();
        let explainer = Explainer {
            ledger,
            baseline: Baseline::new(typical, ledger),
            domain: &name.domain,
            sampling_period: period.unwrap_or_default(),
        };
        let explain = |(frame, profile): &(FrameEntry, _)| explainer.explain(frame, ledger.profile(*profile));
        let of_frame = |&(frame, profile): &(FrameEntry, _)| {
            self.breakdown(format!("frame {} of {}", frame.number, name.name), Sum { profile, frames: 1 })
        };
        let of_type = |&(frame_type, sum): &(FrameType, Sum)| {
            let frames = Counted(sum.frames, "frame").to_string().replacen(
                ' ',
                &format!(" {} ", frame_type.name()),
                1,
            );
            let thinned =
                (stats.stride() > 1).then(|| format!(", from one frame in {}", Grouped(stats.stride())));
            self.breakdown(format!("{frames} of {}{}", name.name, thinned.unwrap_or_default()), sum)
        };

        let mut report = stats.report(name.clone());
        report.slowest = plan.slowest.iter().map(explain).collect();
        report.verdict = verdict(&report, period.is_some());
        report.breakdown = match options.frame {
            Some(_) => plan.slowest.first().map(of_frame),
            None => plan.types.iter().find(|&&(found, _)| Some(found) == options.frame_type).map(of_type),
        };
        let mut exhibit = Exhibit::default();
        if with_exhibit {
            let explained = plan.slowest.iter().chain(&plan.shown);
            exhibit = Exhibit {
                frames: stats.listed.clone(),
                stride: stats.stride(),
                explained: explained.map(|frame| (explain(frame), of_frame(frame))).collect(),
                types: plan.types.iter().map(|sum| (sum.0, of_type(sum))).collect(),
            };
            exhibit.frames.extend(stats.slowest.iter());
            exhibit.frames.sort_by_key(|frame| frame.number);
            exhibit.frames.dedup_by_key(|frame| frame.number);
        }
        (report, exhibit)
    }

    fn breakdown(&self, title: String, sum: Sum) -> Breakdown {
        breakdown(title, sum.frames, named_stacks(self.ledger.profile(sum.profile), self.ledger), self.wanted)
    }
}
