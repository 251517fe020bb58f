//! Finds the functions of a module that the rules name.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use itt_rules::{Extent, FunctionName, Rule, RuleKind, RuleSet, Selector};
use itt_symbols::{Code, Function, Module, Name, Offset, Role};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Identity, Part, Use, hexadecimal};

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
    /// Why the address cannot be believed.
    pub obstacle: Option<String>,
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
    }
}

pub fn selectors(rule: &Rule) -> Vec<(Part, &Selector)> {
    let mut selectors = match &rule.kind {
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
    };
    selectors.extend(rule.within.iter().map(|within| (Part::Within, within)));
    selectors
}

/// In order of address, with one match for all the names of a function.
pub fn find(rules: &RuleSet, module: &Module, file_name: &str, file: u32) -> Vec<Match> {
    let mut matches: BTreeMap<(Offset, bool), Match> = BTreeMap::new();
    let (by_offset, wanted): (Vec<_>, Vec<_>) =
        searching(rules, module, file_name).partition(|(.., selector)| selector.offset().is_some());
    for (rule, part, offset) in
        by_offset.into_iter().filter_map(|(rule, part, selector)| Some((rule, part, selector.offset()?)))
    {
        let address = Offset(offset.address);
        let named = module
            .functions()
            .find(|function| function.address == address)
            .map(|function| function.symbol.to_owned());
        let symbol = named.unwrap_or_else(|| format!("{file_name}+{:#x}", address.0));
        let name = if symbol.contains('+') { symbol.clone() } else { Name::of(&symbol).qualified };
        let identity =
            Identity { name: FxBuildHasher.hash_one(address), file, role: Role::Whole, exported: false };
        let (uses, patterns) = (vec![Use { rule, part, name }], vec![PatternId { rule, part, index: 0 }]);
        let obstacle = offset_obstacle(module, address, &offset.build_id);
        merge(&mut matches, Match { symbol, address, indirect: false, identity, uses, patterns, obstacle });
    }
    let hints: Option<Vec<_>> = wanted.iter().map(|(.., selector)| selector.literal_hints()).collect();
    let hints = hints.and_then(|hints| {
        aho_corasick::AhoCorasick::builder()
            .kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA))
            .build(hints.concat())
            .ok()
    });
    let mut functions: Vec<_> = module
        .functions()
        .take_while(|_| !wanted.is_empty())
        .filter(|f| hints.as_ref().is_none_or(|hints| hints.is_match(f.symbol)))
        .collect();
    functions.retain(|function| Role::of(function.symbol) != Role::Cold);
    // Of several names, the first is shown: `write`, not `__libc_write`.
    functions.sort_by_key(|f| (f.address, !f.exported, f.symbol.starts_with("__"), f.symbol.len(), f.symbol));
    functions.dedup_by_key(|function| (function.address, function.symbol));
    let named: Vec<_> = functions.into_iter().map(|function| (function, Name::of(function.symbol))).collect();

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
                obstacle: None,
            };
            merge(&mut matches, found);
        }
    }
    matches.into_values().collect()
}

/// The selectors that apply to the module, each with the index of its rule.
pub fn searching<'a>(
    rules: &'a RuleSet,
    module: &Module,
    file_name: &str,
) -> impl Iterator<Item = (usize, Part, &'a Selector)> {
    let all = rules.rules.iter().enumerate().flat_map(|(index, rule)| {
        selectors(rule).into_iter().map(move |(part, selector)| (index, part, selector))
    });
    all.filter(move |(.., selector)| selector.matches_module(file_name, module.soname()))
}

fn offset_obstacle(module: &Module, address: Offset, wanted: &[u8]) -> Option<String> {
    if module.build_id() != Some(wanted) {
        let present = module.build_id().map_or("none".into(), hexadecimal);
        return Some(format!(
            "the rule is for build id {}, and this module's is {present}; find the offset again",
            hexadecimal(wanted)
        ));
    }
    let layout = module.layout();
    let is_start =
        layout.units().iter().any(|unit| unit.start == address) || layout.named_places().contains(&address);
    (!is_start).then(|| "no function starts at that offset; `itt-inject suggest` finds some".into())
}

pub fn merge(matches: &mut BTreeMap<(Offset, bool), Match>, found: Match) {
    match matches.get_mut(&(found.address, found.indirect)) {
        // The address of another build's function says nothing about this build's.
        Some(known) if known.obstacle.is_some() && found.obstacle.is_none() => *known = found,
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
