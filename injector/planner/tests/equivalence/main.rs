//! Plans hooks in random modules, then runs each module with and without its patches.

mod machine;
mod module;

use itt_abi::events::kind::FIRST_HOOK;
use itt_abi::trampolines::Block;
use itt_planner::{Hook, Refusal, Request, Survey};
use itt_symbols::{Code, Offset};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use machine::Machine;
use module::Module;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn hook_all(module: &Module, wanted: u32) -> Request {
    let entries = module.units().iter().zip(0..).filter(|(_, index)| wanted & (1 << index) != 0);
    let hooks =
        entries.map(|(unit, index)| Hook { entry: unit.start, kind: FIRST_HOOK + index, ..Hook::default() });
    Request { hooks: hooks.collect(), ..Request::default() }
}

proptest! {
    #![proptest_config(seeded(20000))]

    #[test]
    fn patched_code_does_the_same_and_reports_each_call(module in module::any_module(), wanted: u32, choices: u64) {
        let request = hook_all(&module, wanted);
        let plan = Survey::new(&module).plan(&request);
        let placed = request.hooks.iter().zip(&plan.hooks).filter(|(_, outcome)| outcome.is_ok());
        let hooks: Vec<_> = placed.map(|(hook, _)| hook.clone()).collect();
        for unit in module.units() {
            let original = Machine::original(&module, &hooks).run(unit.start, choices);
            let patched = Machine::patched(&module, &plan.trampolines).run(unit.start, choices);
            prop_assert_eq!(original, patched);
        }
    }

    #[test]
    fn any_bytes_are_planned_or_refused(bytes in prop::collection::vec(any::<u8>(), 8..200), cuts: [u8; 4]) {
        let module = Module::cut(bytes, cuts);
        let request = Request { landings: true, system_calls: true, ..hook_all(&module, u32::MAX) };
        let plan = Survey::new(&module).plan(&request);
        let code = module.units()[0].start..module.units().last().unwrap().limit;
        // An operand may point further away than a trampoline reaches.
        for patch in machine::link(&plan.trampolines).iter().flat_map(|bytes| Block { address: 0, bytes }.patches()) {
            prop_assert!(patch.original == module.bytes(Offset(patch.address)..Offset(patch.address) + patch.bytes.len()));
prop_assert!(code.contains(&Offset(patch.address)) && code.contains(&Offset(patch.restart)));
        }
        prop_assert_eq!(plan.hooks.len(), request.hooks.len());
    }
}

#[test]
fn a_lone_return_between_functions_is_refused() {
    let module = Module::cut(vec![0xc3, 0xc3, 0xc3], [1, 2, 2, 2]);
    let request = Request {
        hooks: vec![Hook { entry: Offset(module::START + 1), kind: FIRST_HOOK, ..Hook::default() }],
        ..Request::default()
    };
    assert_eq!(Survey::new(&module).plan(&request).hooks, [Err(Refusal::NoRoom)]);
}
