//! Files that load.

use std::time::Duration;

use itt_rules::{DurationError, Extent, Loader, NamePart, RuleKind, parse_duration};

use crate::{load, load_files, plain};

#[test]
fn the_examples_of_the_reference_load_and_bind() {
    let reference = include_str!("../../../docs/rules.md");
    let examples: Vec<&str> =
        reference.split("```toml").skip(1).flat_map(|rest| rest.split("```").next()).collect();
    assert!(examples.len() >= 5);
    for example in examples {
        let set = load(example).unwrap_or_else(|mistakes| panic!("{mistakes}"));
        for rule in set.rules.iter().filter(|rule| !rule.signatures.is_empty()) {
            itt_rules::bind(&set, rule, crate::site()).unwrap_or_else(|mistakes| panic!("{mistakes}"));
        }
    }
}

#[test]
fn files_load_as_people_save_them() {
    let text = "\u{feff}[frame]\r\nfunction = [' Paint ']\r\nslow = '50 FPS'\r\nfast = '50µs'\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        let rule = load_files(&[("dir/game.toml", bytes)]).unwrap().rules.remove(0);
        let RuleKind::Frame { extent: Extent::Call(function), slow, fast, .. } = rule.kind else { panic!() };
        assert_eq!(function.matches(&plain("Paint")), Some(0));
        assert_eq!((slow, fast), (Duration::from_millis(20), Duration::from_micros(50)));
        assert_eq!((rule.domain.as_str(), rule.origin.to_string().as_str()), ("game", "dir/game.toml:1"));
    }
}

#[test]
fn a_default_threshold_gives_way_to_a_written_one() {
    for (keys, expected) in [("", (25, 10)), ("slow = '5ms'", (5, 5)), ("fast = '30ms'", (30, 30))] {
        let set = load(&format!("[frame]\nboundary = 'swap'\n{keys}")).unwrap();
        let RuleKind::Frame { extent: Extent::Boundary(_), slow, fast, .. } = set.rules[0].kind else {
            panic!()
        };
        assert_eq!((slow.as_millis(), fast.as_millis()), expected);
    }
}

#[test]
fn includes_count_once_and_keep_their_domain() {
    let set = load_files(&[
        (
            "main.toml",
            b"include = ['lib/a.toml', 'lib/b.toml']\n[[marker]]\nfunction = 'm'\n[[task]]\nfunction = 't'",
        ),
        ("lib/a.toml", b"include = 'b.toml'\ndomain = 'alpha'\n[task]\nfunction = 'a'"),
        ("lib/b.toml", b"paused = true\n[task]\nfunction = 'b'"),
    ])
    .unwrap();
    let rules: Vec<String> =
        set.rules.iter().map(|rule| format!("{} {}", rule.domain, rule.origin)).collect();
    assert_eq!(rules, ["b lib/b.toml:2", "alpha lib/a.toml:3", "main main.toml:2", "main main.toml:4"]);
    assert!(set.paused);
    assert_eq!(set.sources.len(), 3);
}

#[test]
fn flags_make_rules() {
    let mut loader = Loader::new(|_| unreachable!());
    loader.add_task("Gen*", "app");
    loader.add_frame("Paint", "app");
    let rules = loader.finish().unwrap().rules;
    assert!(matches!([&rules[0].kind, &rules[1].kind], [RuleKind::Task { .. }, RuleKind::Frame { .. }]));
    assert_eq!((rules[0].origin.to_string().as_str(), rules[1].domain.as_str()), ("--task Gen*", "app"));
}

#[test]
fn names_insert_captures_and_the_thread() {
    let set = load("[task]\nfunction = 'f'\nname = '{{{ n }}} on {tid}'\ncapture.n = 'arg0'").unwrap();
    let literal = |text: &str| NamePart::Literal(text.into());
    let expected = [literal("{"), NamePart::Capture("n".into()), literal("} on "), NamePart::Tid];
    assert_eq!(set.rules[0].name.as_ref().unwrap().parts(), expected);
}

#[test]
fn durations_need_a_unit() {
    for (text, nanoseconds) in
        [("16.6ms", 16_600_000), (" 16.6 MS ", 16_600_000), ("1min 30s", 90_000_000_000)]
    {
        assert_eq!(parse_duration(text), Ok(Duration::from_nanos(nanoseconds)));
    }
    assert_eq!(parse_duration("10"), Err(DurationError::MissingUnit("10".into())));
    assert_eq!(parse_duration("60fps"), Err(DurationError::UnknownUnit("fps".into())));
    assert_eq!(parse_duration("-1s"), Err(DurationError::NotANumber));
    assert_eq!(parse_duration("9999999999h"), Err(DurationError::OutOfRange));
}
