//! Whatever the input, the answer is a result or a printable message.

use itt_rules::{Diagnostics, FunctionName, Loader, RuleKind};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::expressions::rule;
use crate::machine::Machine;
use crate::{bind, load};

fn one_of(words: &'static str) -> impl Strategy<Value = &'static str> + Clone {
    select(words.split(' ').collect::<Vec<_>>())
}

fn jumble(words: &'static str) -> impl Strategy<Value = String> {
    let piece = prop_oneof![20 => one_of(words).prop_map(String::from), 2 => Just(" ".into()), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}

fn expression() -> impl Strategy<Value = String> {
    let leaf = one_of("n m l o s x arg7 farg0 retval duration 0 1 -1 2.5f 'a' 'ab' ADD 0xffffffffffffffff");
    leaf.prop_map(String::from).prop_recursive(4, 16, 2, |inner| {
        let prefix = one_of("- ~ ! * & (char*) (float) (bool) (byte) (Node*)");
        let suffix = one_of(".next .at .x .name .mode .d .n .tag .all [1] [x]");
        prop_oneof![
            (prefix, inner.clone()).prop_map(|(op, a)| format!("{op}({a})")),
            (inner.clone(), suffix).prop_map(|(a, op)| format!("({a}){op}")),
            (inner.clone(), one_of("+ - * / % << >> < == & && ?x:"), inner)
                .prop_map(|(a, op, b)| format!("({a} {op} {b})")),
        ]
    })
}

fn assert_printable(mistakes: &Diagnostics) {
    let rendered = mistakes.render(false);
    assert!(rendered.starts_with("error: ") && !rendered.contains(|c: char| c.is_control() && c != '\n'));
}

const NAME_PIECES: &str = "a std :: string operator < > ( ) [ ] * ? , const as & -> [abi: . é";

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_file(text in jumble("[[task]]\n [frame]\n function= when= slow= name= capture.a= types= 'f'\n ' \" \\ [ ] { } 1 \r\n \r µ")) {
        if let Err(mistakes) = load(&text) {
            assert_printable(&mistakes);
        }
    }

    #[test]
    fn any_expression_text(text in jumble("arg0 ( ) [ ] int * . -> :: ? : 1 0x 1e ' \" \\ < é")) {
        if let Err(mistakes) = bind(&rule("", &text)) {
            assert_printable(&mistakes);
        }
    }

    /// The machine asserts that nothing is read at the wrong moment.
    #[test]
    fn any_capture(
        value in expression(),
        keys in one_of("at='exit' max=2 count=2 type='bytes' type='string' type='wstring' type='u16',count='x'"),
    ) {
        let signature = "int f(Node *n, Mixed m, Large l, Odd *o, std::string_view s, int x)";
        match bind(&rule(signature, &format!("{{ value = \"{value}\", {keys} }}"))) {
            Ok(bound) => assert_eq!(Machine::default().call(&bound, Machine::default()).len(), 1),
            Err(mistakes) => assert_printable(&mistakes),
        }
    }

    #[test]
    fn any_pattern_matches_its_own_symbol(pattern in jumble(NAME_PIECES), name in jumble(NAME_PIECES)) {
        let mut loader = Loader::new(|_| unreachable!());
        loader.add_task(&pattern, "domain");
        match loader.finish().map(|mut set| set.rules.remove(0).kind) {
            Ok(RuleKind::Task { extent: itt_rules::Extent::Call(selector), .. }) => {
                let other = FunctionName { symbol: "", qualified: &name, parameters: Some(&name) };
                assert_eq!(selector.matches(&other), selector.matching_patterns(&other).next());
                assert_eq!(selector.matches(&FunctionName { symbol: pattern.trim(), ..other }), Some(0));
            }
            Ok(_) => unreachable!(),
            Err(mistakes) => assert_printable(&mistakes),
        }
    }
}
