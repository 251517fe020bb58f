//! Tests of the rules language through its public interface.

mod binding;
mod expressions;
mod loading;
mod machine;
mod mistakes;
mod properties;
mod selecting;

use std::io;

use itt_rules::{BoundRule, Diagnostics, FunctionName, Loader, RuleSet, Site};
use itt_types::{NoDebugInfo, Target};

/// Loads the first of these files.
fn load_files(files: &[(&str, &[u8])]) -> Result<RuleSet, Diagnostics> {
    let mut loader = Loader::new(|path| {
        let file = files.iter().find(|(name, _)| path.as_os_str() == *name);
        file.map(|(_, bytes)| bytes.to_vec()).ok_or(io::ErrorKind::NotFound.into())
    });
    loader.add_file(files[0].0);
    loader.finish()
}

fn load(text: &str) -> Result<RuleSet, Diagnostics> {
    load_files(&[("test.toml", text.as_bytes())])
}

fn plain(symbol: &str) -> FunctionName<'_> {
    FunctionName { symbol, qualified: symbol, parameters: None }
}

/// A function `f` without debug information.
fn site() -> Site<'static> {
    Site { name: plain("f"), is_end: false, debug_info: &NoDebugInfo, target: Target::default() }
}

/// Binds the first rule of a file.
fn bind_at(text: &str, site: Site) -> Result<BoundRule, Diagnostics> {
    let set = load(text)?;
    itt_rules::bind(&set, &set.rules[0], site)
}

fn bind(text: &str) -> Result<BoundRule, Diagnostics> {
    bind_at(text, site())
}

/// Checks that there is just one mistake, what it underlines, and a part of what it says.
#[track_caller]
fn assert_mistake<T>(result: Result<T, Diagnostics>, underlined: &str, says: &str) {
    let mistakes = result.err().unwrap_or_else(|| panic!("no mistake says {says:?}"));
    let [mistake] = mistakes.as_slice() else { panic!("expected one mistake:\n{mistakes}") };
    assert_eq!(mistake.underlined().unwrap_or(""), underlined, "{mistakes}");
    assert!(format!("{} {}", mistake.message(), mistake.help().unwrap_or("")).contains(says), "{mistakes}");
}
