//! Finds the functions of a module that the rules name.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use itt_rules::{Extent, FunctionName, Rule, RuleKind, RuleSet, Selector};
use itt_symbols::{Function, Module, Name, Offset, Role};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Identity, Part, Use};

/// One function pattern of one rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PatternId {
    pub rule: usize,
    pub part: Part,
    pub index: usize,
}

#[derive(Clone)]
pub struct Match {
    pub symbol: String,
    pub address: Offset,
    /// The address is that of an IFUNC resolver.
    pub indirect: bool,
    pub identity: Identity,
    pub uses: Vec<Use>,
    pub patterns: Vec<PatternId>,
}

impl Match {
    /// Adds what another name for the same code asks for. A rule applies once.
    pub fn absorb(&mut self, alias: Match) {
        self.patterns.extend(alias.patterns);
        for usage in alias.uses {
            if !self.uses.iter().any(|known| (known.rule, known.part) == (usage.rule, usage.part)) {
                self.uses.push(usage);
            }
        }
        self.uses.sort_by_key(|usage| usage.rule);
    }
}

pub fn selectors(rule: &Rule) -> Vec<(Part, &Selector)> {
    match &rule.kind {
        RuleKind::Task { extent, .. } | RuleKind::Frame { extent, .. } => match extent {
            Extent::Call(function) => vec![(Part::Call, function)],
            Extent::Boundary(function) => vec![(Part::Boundary, function)],
            Extent::Between { begin, end } => vec![(Part::Begin, begin), (Part::End, end)],
        },
        RuleKind::Marker { function, .. }
        | RuleKind::Counter { function, .. }
        | RuleKind::Histogram { function, .. }
        | RuleKind::Metadata { function, .. }
        | RuleKind::Control { function, .. } => vec![(Part::Call, function)],
    }
}

/// In order of address, with one match for all the names of a function.
pub fn find(rules: &RuleSet, module: &Module, file_name: &str, file: u32) -> Vec<Match> {
    let all =
        rules.rules.iter().enumerate().flat_map(|(rule, it)| {
            selectors(it).into_iter().map(move |(part, selector)| (rule, part, selector))
        });
    let wanted: Vec<_> =
        all.filter(|(.., selector)| selector.matches_module(file_name, module.soname())).collect();
    if wanted.is_empty() {
        return Vec::new();
    }
    let hints: Option<Vec<_>> = wanted.iter().map(|(.., selector)| selector.literal_hints()).collect();
    let hints = hints.and_then(|hints| {
        aho_corasick::AhoCorasick::builder()
            .kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA))
            .build(hints.concat())
            .ok()
    });
    let mut functions: Vec<_> =
        module.functions().filter(|f| hints.as_ref().is_none_or(|hints| hints.is_match(f.symbol))).collect();
    functions.retain(|function| Role::of(function.symbol) != Role::Cold);
    // Of several names, the first is shown: `write`, not `__libc_write`.
    functions.sort_by_key(|f| (f.address, !f.exported, f.symbol.starts_with("__"), f.symbol.len(), f.symbol));
    functions.dedup_by_key(|function| (function.address, function.symbol));
    let named: Vec<_> = functions.into_iter().map(|function| (function, Name::of(function.symbol))).collect();

    let mut matches: BTreeMap<(Offset, bool), Match> = BTreeMap::new();
    for (rule, part, selector) in wanted {
        let chosen: Vec<_> = named
            .iter()
            .filter(|(function, name)| selector.matches(&spelling(function, name)).is_some())
            .collect();
        let mut overloads = FxHashMap::default();
        for (_, Name { qualified, parameters }) in &chosen {
            let (first, several) = overloads.entry(qualified).or_insert((parameters, false));
            *several |= *first != parameters;
        }
        for (function, name) in chosen {
            let parameters =
                name.parameters.as_deref().filter(|_| overloads[&name.qualified].1).unwrap_or_default();
            let patterns = selector
                .matching_patterns(&spelling(function, name))
                .map(|index| PatternId { rule, part, index })
                .collect();
            let (role, exported) = (Role::of(function.symbol), function.exported);
            let found = Match {
                symbol: function.symbol.to_owned(),
                address: function.address,
                indirect: function.indirect,
                identity: Identity {
                    name: FxBuildHasher.hash_one((&name.qualified, &name.parameters)),
                    file,
                    role,
                    exported,
                },
                uses: vec![Use { rule, part, name: format!("{}{parameters}", name.qualified) }],
                patterns,
            };
            merge(&mut matches, found);
        }
    }
    matches.into_values().collect()
}

pub fn merge(matches: &mut BTreeMap<(Offset, bool), Match>, found: Match) {
    match matches.get_mut(&(found.address, found.indirect)) {
        Some(known) => known.absorb(found),
        None => drop(matches.insert((found.address, found.indirect), found)),
    }
}

fn spelling<'a>(function: &Function<'a>, name: &'a Name) -> FunctionName<'a> {
    FunctionName {
        symbol: function.symbol,
        qualified: &name.qualified,
        parameters: name.parameters.as_deref(),
    }
}
