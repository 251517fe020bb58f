//! Applies the rules to files rather than to a process, to find mistakes before anything runs.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;

use super::files::ModuleFile;
use super::install::Job;
use super::{Announcement, Hook, Installer, has_expressions};

impl Installer {
    /// Whether a rule can turn out to have mistakes once it meets its functions.
    pub fn needs_types(&self) -> bool {
        self.rules.rules.iter().any(has_expressions)
    }

    pub fn open_all(&self, paths: &[PathBuf]) -> anyhow::Result<Vec<Arc<ModuleFile>>> {
        let open = |path: &PathBuf| anyhow::Ok(self.files.get(File::open(path)?, path, &self.rules)?);
        paths
            .iter()
            .map(|path| open(path).with_context(|| format!("cannot read {}", path.display())))
            .collect()
    }

    pub fn bind_all(&self, paths: &[PathBuf]) -> anyhow::Result<()> {
        for file in self.open_all(paths)? {
            // Which code an IFUNC stands for is known only in the process.
            for found in file.matches.iter().filter(|found| !found.indirect && found.obstacle.is_none()) {
                self.catalog.hook(&self.rules, &file, found);
            }
        }
        Ok(self.catalog.take_mistakes()?)
    }

    /// The hooks that could be placed, each with its module's name. The catalog is told of the others.
    pub fn preview(&self, paths: &[PathBuf]) -> anyhow::Result<Vec<(String, Arc<Hook>)>> {
        let prepare = |file| self.prepare(&Announcement::default(), 0, file, &mut |_| Ok(Vec::new()));
        let mut jobs: Vec<Job> = self.open_all(paths)?.into_iter().map(prepare).collect::<Result<_, _>>()?;
        self.protect_readers(&mut jobs, Vec::new);
        let mut placed = Vec::new();
        for (job, plan) in jobs.iter().filter_map(|job| Some((job, job.plan()?))) {
            self.announce(job, &plan);
            let hooks = job.hooks.iter().zip(&plan.hooks).filter(|(_, outcome)| outcome.is_ok());
            placed.extend(hooks.map(|((hook, _), _)| (job.file.name.clone(), hook.clone())));
        }
        Ok(placed)
    }
}
