//! What a user waits for, and the space that a trace takes.

use std::time::Instant;

use itt_tests::Scratch;

use crate::options::Options;
use crate::table::{Table, against_goal, figure};
use crate::workload::Workload;

const DUMP_AS_JSON: &str = "uftrace dump --chrome >uftrace.json";
const SQLITE: [&str; 3] = ["/usr/bin/sqlite3", ":memory:", "select 1"];

/// Our figure, and uftrace's unless the peers are left out.
type Figures = (f64, Option<f64>);

struct Row {
    name: &'static str,
    measure: fn(&Options) -> Figures,
    most: Option<f64>,
    most_of_uftrace: Option<f64>,
}

const ROWS: [Row; 8] = [
    Row { name: "Launch to a viewable file, ms", measure: launch, most: None, most_of_uftrace: Some(0.125) },
    Row { name: "Trace size, bytes a call", measure: size, most: Some(12.0), most_of_uftrace: None },
    Row { name: "Report, ms", measure: report, most: None, most_of_uftrace: Some(0.5) },
    Row {
        name: "Report with frames to explain, ms",
        measure: with_frames,
        most: None,
        most_of_uftrace: None,
    },
    Row {
        name: "Report on ten times the calls, ms",
        measure: tenfold_time,
        most: None,
        most_of_uftrace: None,
    },
    Row {
        name: "Report on ten times the calls, MB",
        measure: tenfold_memory,
        most: Some(300.0),
        most_of_uftrace: None,
    },
    Row { name: "Start-up with one hook, ms", measure: one_hook, most: None, most_of_uftrace: Some(0.5) },
    Row {
        name: "Start-up with all of libsqlite3, ms",
        measure: whole_library,
        most: None,
        most_of_uftrace: Some(0.5),
    },
];

pub fn print(options: &Options) {
    let mut table = Table::new(&["A whole run", "uftrace", "itt-inject", "÷ uftrace"]);
    for row in ROWS.iter().filter(|row| options.selects(row.name)) {
        let (ours, uftrace) = (row.measure)(options);
        let ratio = against_goal(uftrace.map(|uftrace| ours / uftrace), row.most_of_uftrace);
        table.row(&[row.name.into(), figure(uftrace), against_goal(Some(ours), row.most), ratio]);
    }
}

fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

fn run(scratch: &Scratch, argv: &[&str]) -> String {
    scratch.run(argv).assert_success().text()
}

/// Takes a figure from each of several recordings by both tools.
fn compare(options: &Options, ours: fn(&Workload) -> f64, theirs: fn(&Workload) -> f64) -> Figures {
    let workload = Workload::new("ends_in_ret", 1, options.calls);
    let ours = options.median(|| {
        let figure = ours(&workload);
        workload.verify_itt_inject(options.calls);
        figure
    });
    let theirs = options.peer_median(|| {
        let figure = theirs(&workload);
        workload.verify_uftrace();
        figure
    });
    (ours, theirs)
}

fn launch(options: &Options) -> Figures {
    compare(
        options,
        |workload| milliseconds(|| workload.itt_inject("")),
        |workload| {
            let time =
                milliseconds(|| (workload.uftrace(&[]), run(&workload.scratch, &["sh", "-c", DUMP_AS_JSON])));
            run(&workload.scratch, &["rm", "uftrace.json"]);
            time
        },
    )
}

/// uftrace's figure is for its own format, which is smaller than the JSON that a viewer needs.
fn size(options: &Options) -> Figures {
    fn bytes(workload: &Workload, path: &str) -> f64 {
        let usage = run(&workload.scratch, &["du", "--summarize", "--bytes", path]);
        usage.split('\t').next().and_then(|size| size.parse().ok()).expect("a size from du")
    }
    let (ours, theirs) = compare(
        options,
        |workload| {
            workload.itt_inject("");
            bytes(workload, "out.pftrace")
        },
        |workload| {
            workload.uftrace(&[]);
            bytes(workload, "uftrace.data")
        },
    );
    (ours / options.calls as f64, theirs.map(|bytes| bytes / options.calls as f64))
}

fn report(options: &Options) -> Figures {
    compare(
        options,
        |workload| {
            workload.itt_inject("");
            milliseconds(|| workload.scratch.tool(&["report", "out.pftrace"]).assert_success().text())
        },
        |workload| {
            workload.uftrace(&[]);
            milliseconds(|| run(&workload.scratch, &["uftrace", "report"]))
        },
    )
}

/// The time and the peak memory of `report`, on `multiple` times the calls, recorded with these further rules.
fn report_alone(options: &Options, multiple: usize, rules: &str) -> impl Fn() -> (f64, f64) + use<> {
    let workload = Workload::new("ends_in_ret", 1, multiple * options.calls);
    workload.itt_inject(rules);
    move || {
        let argv = ["time", "--format=%M", "--output=peak", &itt_tests::paths::itt_inject(), "report"];
        let time = milliseconds(|| run(&workload.scratch, &argv));
        let kilobytes: f64 =
            String::from_utf8_lossy(&workload.scratch.read("peak")).trim().parse().expect("a size");
        (time, kilobytes / 1e3)
    }
}

fn with_frames(options: &Options) -> Figures {
    let report = report_alone(options, 1, "[[frame]]\nboundary = 'ends_in_ret'\nevery = 1000");
    (options.median(|| report().0), None)
}

fn tenfold_time(options: &Options) -> Figures {
    let report = report_alone(options, 10, "");
    (options.median(|| report().0), None)
}

fn tenfold_memory(options: &Options) -> Figures {
    (report_alone(options, 10, "")().1, None)
}

fn one_hook(options: &Options) -> Figures {
    start_up(options, "sqlite3_step", "sqlite3_step")
}

fn whole_library(options: &Options) -> Figures {
    start_up(options, "*", ".")
}

/// Times a `sqlite3` that does next to nothing. Each timed run follows one that may fill caches.
fn start_up(options: &Options, glob: &str, uftrace_pattern: &str) -> Figures {
    let scratch = Scratch::new();
    scratch.write("rules.toml", format!("[[task]]\nfunction = '{glob}'\nmodule = 'libsqlite3'"));
    let time = |tool: &[&str]| {
        let argv = [tool, &SQLITE].concat();
        run(&scratch, &argv);
        milliseconds(|| run(&scratch, &argv))
    };
    let tool = itt_tests::paths::itt_inject();
    let ours = options.median(|| time(&[&tool, "--quiet", "--rules", "rules.toml", "-o", "out.pftrace"]));
    assert!(scratch.open("out.pftrace").report().calls("sqlite3_step") > 0);
    let patch = format!("{uftrace_pattern}@libsqlite3");
    let theirs =
        options.peer_median(|| time(&["uftrace", "record", "--no-libcall", "--no-event", "-P", &patch]));
    (ours, theirs)
}
