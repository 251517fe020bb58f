//! Matches the file names of modules.

use super::{PatternError, compile_glob};
use crate::limits::PATTERN_BYTES;

#[derive(Clone, Debug)]
pub struct ModulePattern {
    text: String,
    glob: glob::Pattern,
}

impl ModulePattern {
    pub fn parse(text: &str) -> Result<ModulePattern, PatternError> {
        if text.len() > PATTERN_BYTES {
            return Err(PatternError::TooLong);
        }
        if text.contains('/') {
            return Err(PatternError::Folder);
        }
        Ok(ModulePattern { text: text.to_owned(), glob: compile_glob(text)? })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// `libfoo.so.1.2` also answers to `libfoo.so.1`, `libfoo.so` and `libfoo`.
    pub fn matches(&self, name: &str) -> bool {
        if self.text == name || self.glob.matches(name) {
            return true;
        }
        let Some((stem, version)) = name.rsplit_once(".so") else { return false };
        let is_library = version.is_empty() || version.starts_with('.');
        let mut shortened = name.match_indices('.').map(|(dot, _)| dot).filter(|&dot| dot >= stem.len());
        is_library && shortened.any(|dot| self.glob.matches(&name[..dot]))
    }
}
