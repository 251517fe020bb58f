//! From files and flags to a rule set: TOML is read into a raw form, which is then validated.

mod raw;
mod validate;

use std::io;
use std::path::{Component, Path, PathBuf};

use crate::source::Span;
use crate::{Diagnostic, Diagnostics, RuleSet, Source, Text, limits};

type ReadFile<'a> = dyn FnMut(&Path) -> io::Result<Vec<u8>> + 'a;

/// Gathers rules, and every mistake in them.
pub struct Loader<'a> {
    read_file: Box<ReadFile<'a>>,
    set: RuleSet,
    mistakes: Diagnostics,
    loaded: Vec<PathBuf>,
    /// The files whose includes are being followed, outermost first.
    including: Vec<PathBuf>,
}

impl<'a> Loader<'a> {
    /// `read_file` may stop one byte past [`limits::FILE_BYTES`], since such a file is refused anyway.
    pub fn new(read_file: impl FnMut(&Path) -> io::Result<Vec<u8>> + 'a) -> Loader<'a> {
        Loader {
            read_file: Box::new(read_file),
            set: RuleSet::default(),
            mistakes: Diagnostics::default(),
            loaded: Vec::new(),
            including: Vec::new(),
        }
    }

    /// Adds a file and those it includes. A file that is named twice counts once.
    pub fn add_file(&mut self, path: impl AsRef<Path>) {
        self.load(path.as_ref(), None);
    }

    /// Adds the rule that `--task PATTERN` stands for.
    pub fn add_task(&mut self, pattern: &str, domain: &str) {
        self.set.rules.extend(validate::task_flag(flag("--task", pattern), domain, &mut self.mistakes));
    }

    /// Adds the rule that `--frame FUNCTION` stands for: each call is a frame.
    pub fn add_frame(&mut self, function: &str, domain: &str) {
        self.set.rules.extend(validate::frame_flag(flag("--frame", function), domain, &mut self.mistakes));
    }

    pub fn finish(mut self) -> Result<RuleSet, Diagnostics> {
        validate::rule_set(&self.set, &mut self.mistakes);
        self.mistakes.into_result(self.set)
    }

    fn load(&mut self, path: &Path, included_at: Option<&Span>) {
        let identity = without_dots(path);
        if self.loaded.contains(&identity) && !self.including.contains(&identity) {
            return;
        }
        let file = self.check_reachable(&identity, included_at).and_then(|()| {
            self.loaded.push(identity.clone());
            self.read(path, included_at)
        });
        let Some(file) = self.mistakes.keep(file) else { return };
        self.set.sources.push(file.source.clone());
        let Some(raw) = raw::parse(&file, &mut self.mistakes) else { return };

        self.including.push(identity);
        for include in raw.include.items() {
            let name = include.0.as_str();
            let folder = if is_pack(Path::new(name)) { None } else { path.parent() };
            self.load(&folder.unwrap_or(Path::new("")).join(name), Some(&include.0.span));
        }
        self.including.pop();

        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        validate::file(&raw, &stem, &mut self.set, &mut self.mistakes);
    }

    fn check_reachable(&self, path: &Path, included_at: Option<&Span>) -> Result<(), Diagnostic> {
        let refusal = if is_pack(path) {
            format!("`{}`: built-in rule packs are not supported", path.display())
        } else if let Some(first) = self.including.iter().position(|including| including == path) {
            let cycle: Vec<_> = self.including[first..].iter().map(|path| path.to_string_lossy()).collect();
            format!("these files include each other: {} → {}", cycle.join(" → "), path.display())
        } else if self.including.len() > limits::INCLUDE_DEPTH {
            format!("includes nest at most {} deep", limits::INCLUDE_DEPTH)
        } else if self.loaded.len() >= limits::FILES {
            format!("rules come from at most {} files", limits::FILES)
        } else {
            return Ok(());
        };
        Err(Diagnostic::maybe_at(included_at, refusal))
    }

    fn read(&mut self, path: &Path, included_at: Option<&Span>) -> Result<Span, Diagnostic> {
        let name = path.display().to_string();
        let failure = |cause: String| {
            Diagnostic::maybe_at(included_at, format!("cannot read rules file `{name}`: {cause}"))
        };
        let bytes = (self.read_file)(path).map_err(|error| failure(error.to_string()))?;
        if bytes.len() > limits::FILE_BYTES {
            return Err(failure(format!("it is larger than {} MiB", limits::FILE_BYTES >> 20)));
        }
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if text.contains('\0') {
            return Err(failure("it is not UTF-8 text".to_owned()));
        }
        let file = Span::whole(Source { name, text: text.into_owned() });
        match file.text().find(char::REPLACEMENT_CHARACTER) {
            Some(start) if is_malformed => {
                Err(Diagnostic::new(&file.at(start..start + 1), "this is not UTF-8")
                    .with_help("save the file with the UTF-8 encoding"))
            }
            _ => Ok(file),
        }
    }
}

fn flag(name: &str, value: &str) -> Text {
    Text::new(value, Span::whole(Source { name: name.to_owned(), text: value.to_owned() }))
}

fn is_pack(path: &Path) -> bool {
    path.to_string_lossy().starts_with("pack:")
}

/// Tells files apart without asking the file system. A cycle through links meets the depth limit instead.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            component => plain.push(component),
        }
    }
    plain
}
