//! Records a program: one that it launches, or one that is running.

mod attach;
mod conclusion;
mod launch;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use crossbeam_channel::Receiver;
use itt_analysis::Summary;
use itt_rules::{RuleKind, RuleSet};
use itt_trace::{RulesSource, RunInfo, Sink, Writer};

pub use launch::CannotRun;

use crate::hooks::{Catalog, Installer};
use crate::linux::clock::Clock;
use crate::linux::process::Pid;
use crate::linux::sampling::Subject;
use crate::output::Output;
use crate::progress::Progress;
use crate::record::round::Notice;
use crate::record::timeline::Reading;
use crate::record::{Finishing, Recording};
use crate::sampling::Source;
use crate::server::Server;
use crate::stacks::Spaces;
use crate::{cli, linux};

/// As `env` has it.
pub const OWN_FAILURE: u8 = 125;

pub fn run(options: &cli::Record) -> anyhow::Result<ExitCode> {
    options.pid.map_or_else(|| launch::run(options), |pid| attach::run(options, Pid(pid)))
}

/// All that can be done, and can go wrong, before the program is touched.
struct Preparation<'a> {
    options: &'a cli::Record,
    rules: Arc<RuleSet>,
    output: Output,
    clock: Clock,
    start: Reading,
    notices: Receiver<Notice>,
    spaces: Arc<Spaces>,
    source: Option<Box<dyn Source>>,
}

impl<'a> Preparation<'a> {
    fn new(
        options: &'a cli::Record,
        rules: RuleSet,
        name: &str,
        program: &Path,
    ) -> anyhow::Result<(Self, Installer)> {
        let output = match &options.output {
            Some(output) => {
                let sources = rules.sources.iter().map(|source| Path::new(&source.name));
                Output::at(output, &sources.chain([program]).collect::<Vec<_>>())?
            }
            None => Output::named_after(name)?,
        };
        let (rules, clock, (sender, notices)) =
            (Arc::new(rules), Clock::choose(), crossbeam_channel::unbounded());
        let installer = Installer::new(rules.clone(), Catalog::new(sender));
        let (spaces, source) = Default::default();
        Ok((Self { options, rules, output, clock, start: clock.read(), notices, spaces, source }, installer))
    }

    /// Nothing if no stack will be unwound.
    fn spaces(&self) -> Option<Arc<Spaces>> {
        let has_stacks =
            self.rules.rules.iter().any(|rule| matches!(rule.kind, RuleKind::Task { stack: true, .. }));
        (has_stacks || self.options.sample.is_some()).then(|| self.spaces.clone())
    }

    /// Gets ready to sample, if that is wanted. A program that is being launched must not have begun yet.
    fn watch(&mut self, server: &Arc<Server>, pid: Pid) {
        let server = server.clone();
        let subject = Subject {
            pid,
            before_exec: self.options.pid.is_none(),
            follow_children: !self.options.no_children,
            is_starting: Box::new(move |pid| server.is_starting(pid)),
        };
        self.source = self.options.sample.map(|hertz| linux::sampling::open(subject, hertz));
    }

    /// The program has started.
    fn record(&mut self, server: &Server, command: Vec<String>) -> anyhow::Result<Recording> {
        linux::raise_descriptor_limit();
        let writer = Writer::new(self.output.claim()?, self.output.format())
            .with_workers(|| linux::set_thread_priority(linux::Priority::Lowest));
        let mut sink = (writer, Summary::default());
        sink.begin(&RunInfo {
            tool_version: env!("CARGO_PKG_VERSION").into(),
            command,
            rules: self.sources(),
            hook_cost_ns: self.clock.cost_of_two_readings().0,
        });
        let (session, rules) = (server.session.clone(), self.rules.clone());
        let stacks = (self.spaces.clone(), self.source.take());
        Ok(Recording::start(
            session,
            self.start,
            rules,
            self.notices.clone(),
            stacks,
            sink,
            self.output.folder(),
        ))
    }

    fn sources(&self) -> Vec<RulesSource> {
        let source = |name: &str, text: &String| RulesSource { name: name.into(), text: text.clone() };
        let files = self.rules.sources.iter().map(|file| source(&file.name, &file.text));
        let flags = [("--task", &self.options.rules.task), ("--frame", &self.options.rules.frame)];
        files
            .chain(
                flags
                    .into_iter()
                    .flat_map(|(flag, values)| values.iter().map(move |text| source(flag, text))),
            )
            .collect()
    }

    /// Returns false if `--strict` has cause to fail.
    fn conclude(&self, server: &Server, recording: Finishing) -> anyhow::Result<bool> {
        let progress = Progress::without_end("Finishing the trace");
        let outcome = recording.wait()?;
        drop(progress);
        Ok(conclusion::conclude(self.options, &server.installer, outcome, &self.output.path))
    }
}
