//! The time that one call takes, as the program itself measures it.

use crate::options::Options;
use crate::table::{Table, against_goal, figure};
use crate::workload::{Workload, nanoseconds};

const SHAPES: [(&str, &str); 3] = [
    ("Ends in ret", "ends_in_ret"),
    ("Direct tail call", "ends_in_jump"),
    ("Pointer tail call", "ends_in_pointer_jump"),
];
const SHARE_OF_UFTRACE: f64 = 0.25;
const MULTIPLE_OF_FLOOR: f64 = 1.25;
const REJECTED_CALL_NS: f64 = 5.0;

pub fn print(options: &Options) {
    plain_calls(options);
    captures(options);
    rejected_calls(options);
}

fn ours(options: &Options, workload: &Workload, keys: &str, recorded: usize) -> f64 {
    options.median(|| {
        let cost = nanoseconds(workload.itt_inject(keys));
        workload.verify_itt_inject(recorded);
        cost
    })
}

fn uftrace(options: &Options, workload: &Workload, uftrace_options: &[&str]) -> Option<f64> {
    options.peer_median(|| {
        let cost = nanoseconds(workload.uftrace(uftrace_options));
        workload.verify_uftrace();
        cost
    })
}

fn plain_calls(options: &Options) {
    let mut table = Table::new(&[
        "One call, ns",
        "Untraced",
        "Two rdtsc",
        "retour",
        "uftrace",
        "Frida",
        "itt-inject",
        "÷ two rdtsc",
        "÷ uftrace",
    ]);
    for (threads, label) in [(1, "one thread"), (2, "two threads")] {
        for (shape, function) in SHAPES {
            let name = format!("{shape}, {label}");
            if !options.selects(&name) {
                continue;
            }
            let workload = Workload::new(function, threads, options.calls);
            let floor = options.median(|| nanoseconds(workload.between_two_rdtsc()));
            let ours = ours(options, &workload, "", options.calls);
            let uftrace = uftrace(options, &workload, &[]);
            table.row(&[
                name,
                figure(options.median(|| nanoseconds(workload.untraced()))),
                figure(floor),
                figure(options.peer_median(|| workload.nanoseconds_with_detour())),
                figure(uftrace),
                figure(options.peer_median(|| nanoseconds(workload.frida()))),
                figure(ours),
                against_goal(Some(ours / floor), Some(MULTIPLE_OF_FLOOR)),
                against_goal(uftrace.map(|uftrace| ours / uftrace), Some(SHARE_OF_UFTRACE)),
            ]);
        }
    }
}

fn captures(options: &Options) {
    let name = "Captures: a field, an argument and the result";
    if !options.selects(name) {
        return;
    }
    let workload = Workload::new("ends_in_ret", 1, options.calls);
    let keys = "capture = { width = 'shape->width', scale = 'scale', result = 'retval' }";
    let ours = ours(options, &workload, keys, options.calls);
    let uftrace = uftrace(options, &workload, &["-A", "ends_in_ret@arg1,arg2", "-R", "ends_in_ret@retval"]);
    Table::new(&["One call with three values, ns", "uftrace", "itt-inject", "÷ uftrace"]).row(&[
        name.into(),
        figure(uftrace),
        figure(ours),
        against_goal(uftrace.map(|uftrace| ours / uftrace), Some(SHARE_OF_UFTRACE)),
    ]);
}

fn rejected_calls(options: &Options) {
    let mut table = Table::new(&["One call that is left out, ns", "Untraced", "itt-inject", "Added"]);
    let rows = [
        ("Rejected by `when`", "when = 'scale == 7'", 1),
        ("Rejected by `every`", "every = 1000", options.calls / 1000),
    ];
    for (name, keys, recorded) in rows.into_iter().filter(|(name, ..)| options.selects(name)) {
        let workload = Workload::new("ends_in_ret", 1, options.calls);
        let untraced = options.median(|| nanoseconds(workload.untraced()));
        let ours = ours(options, &workload, keys, recorded);
        let added = against_goal(Some(ours - untraced), Some(REJECTED_CALL_NS));
        table.row(&[name.into(), figure(untraced), figure(ours), added]);
    }
}
