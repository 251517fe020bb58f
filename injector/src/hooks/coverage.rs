//! Finds the rules that came to nothing, and guesses why.

use std::sync::Arc;

use itt_rules::Selector;
use itt_symbols::Name;

use super::files::ModuleFile;
use super::matching::{PatternId, selectors};
use super::{HookId, Installer};

const SUGGESTIONS: usize = 3;
const SIMILAR_ENOUGH: f64 = 0.6;

#[derive(Default)]
pub struct Coverage {
    pub unmatched: Vec<String>,
    pub uncalled: Vec<String>,
}

impl Installer {
    pub fn coverage(&self, called: &[HookId]) -> Coverage {
        let files = self.files.all();
        let (placed, called) = (self.catalog.patterns(None), self.catalog.patterns(Some(called)));
        let matched: rustc_hash::FxHashSet<_> =
            files.iter().flat_map(|file| &file.matches).flat_map(|found| &found.patterns).collect();
        let mut coverage = Coverage::default();
        for (index, rule) in self.rules.rules.iter().enumerate().filter(|(_, rule)| !rule.optional) {
            for (part, selector) in selectors(rule) {
                let offset = selector.offset().map(|offset| format!("{:#x}", offset.address));
                for (number, pattern) in selector.patterns().chain(offset.as_deref()).enumerate() {
                    let id = PatternId { rule: index, part, index: number };
                    if !matched.contains(&id) {
                        let advice = explain(selector, pattern, &files);
                        coverage
                            .unmatched
                            .push(format!("{}: `{pattern}` matched nothing: {advice}", rule.origin));
                    } else if placed.contains(&id) && !called.contains(&id) {
                        let doubt = if rule.when.is_some() {
                            ", or never as its `when` asks"
                        } else {
                            "; it may have been inlined"
                        };
                        coverage
                            .uncalled
                            .push(format!("{}: `{pattern}` was never called{doubt}", rule.origin));
                    }
                }
            }
        }
        coverage
    }
}

fn explain(selector: &Selector, pattern: &str, files: &[Arc<ModuleFile>]) -> String {
    let searched: Vec<_> =
        files.iter().filter(|file| selector.matches_module(&file.name, file.module.soname())).collect();
    if searched.is_empty() {
        let modules: Vec<_> = selector.modules().collect();
        let near = nearest(modules.first().unwrap_or(&""), files.iter().map(|file| file.name.clone()));
        return format!(
            "no module `{}` was loaded{}",
            modules.join("` or `"),
            near.map(|near| format!("; {near}")).unwrap_or_default()
        );
    }
    let names = searched
        .iter()
        .flat_map(|file| file.module.functions())
        .map(|function| Name::of(function.symbol).qualified);
    nearest(pattern, names).unwrap_or_else(|| {
        match searched.iter().any(|file| file.module.has_symbol_table()) {
            true => "no function has such a name; it may have been inlined".into(),
            false => "the modules are stripped, so only their exported functions have names".into(),
        }
    })
}

/// A question that offers the closest names, if any are close.
fn nearest(wanted: &str, names: impl Iterator<Item = String>) -> Option<String> {
    let wanted = wanted.split('(').next().unwrap_or(wanted).trim_matches('*').to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        // People leave out the scope, or the library's version.
        let parts = [
            name.as_str(),
            name.rsplit("::").next().unwrap_or(&name),
            name.split('.').next().unwrap_or(&name),
        ];
        let comparable =
            parts.into_iter().filter(|part| part.len() <= 2 * wanted.len() && wanted.len() <= 2 * part.len());
        comparable.map(|part| strsim::normalized_damerau_levenshtein(&wanted, part)).fold(0.0, f64::max)
    };
    let mut close: Vec<_> =
        names.map(|name| (likeness(&name), name)).filter(|(score, _)| *score >= SIMILAR_ENOUGH).collect();
    close.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    close.dedup();
    let names: Vec<_> = close.into_iter().take(SUGGESTIONS).map(|(_, name)| name).collect();
    (!names.is_empty()).then(|| format!("did you mean `{}`?", names.join("`, `")))
}
