//! Metadata, names from captures, paired tasks, markers, counters and histograms.

use itt_tests::{Scratch, Slice};
use serde_json::{Value, json};

use super::{record_service, with_debug_info};

const SESSIONS: &str = "[[metadata]]
                        function = 'open_session'
                        id = 'session'
                        capture.user = 'user'
                        [[task]]
                        function = 'serve_request'
                        id = 'session'\n";

#[test]
fn metadata_is_carried_by_later_events_with_its_id() {
    let slices = record_service(SESSIONS).slices();
    assert_eq!(slices.args("serve_request", "user"), json!([null, "ada", "bob", "eve"]));
}

#[test]
fn ids_belong_to_a_domain() {
    let slices = record_service(&format!("{SESSIONS}domain = 'elsewhere'")).slices();
    assert_eq!(slices.args("serve_request", "user"), json!([null, null, null, null]));
}

#[test]
fn ids_belong_to_a_process() {
    let service = with_debug_info("captures/service.c");
    let slices = Scratch::new().record(SESSIONS, &["sh", "-c", &format!("{service}; {service}")]).slices();
    assert_eq!(
        slices.args("serve_request", "user"),
        json!([null, "ada", "bob", "eve", null, "ada", "bob", "eve"])
    );
}

#[test]
fn names_take_captures_and_metadata_and_the_report_groups_by_them() {
    let trace = record_service(&format!(
        "{SESSIONS}name = 'request of {{user}}'
         [[task]]
         function = 'submit_job'
         name = 'job {{job}}'
         capture.job = 'job'
         [[task]]
         function = 'end_warm_up'
         name = 'ready on {{tid}}'"
    ));
    let (slices, report) = (trace.slices(), trace.report());
    let tid = slices.only("job 1").tid.expect("a thread");
    for (name, calls) in
        [("request of ada", 1), ("request of eve", 1), ("job 2", 2), (&format!("ready on {tid}"), 1)]
    {
        assert_eq!((slices.count(name), report.calls(name)), (calls, calls), "{name}");
    }
}

fn scoped_metadata(scope: &str) -> String {
    format!("[[metadata]]\nfunction = 'note_source'\nscope = '{scope}'\ncapture.source = 'source'\n")
}

cases!(
    metadata_joins_the_current,
    |kind| {
        let rules = format!("{}[[{kind}]]\nfunction = 'serve_request'", scoped_metadata(kind));
        assert_eq!(record_service(&rules).slices().args("serve_request", "source"), json!(vec!["cache"; 4]));
    },
    { task: "task", frame: "frame", marker: "marker" }
);

cases!(
    metadata_of_a_wider_scope_is_on_that_track,
    |scope| {
        let slices = record_service(&scoped_metadata(scope)).slices();
        let notes: Vec<_> = slices.iter().filter(|slice| slice.arg("source") == "cache").collect();
        assert!(!notes.is_empty(), "{slices:#?}");
        assert!(notes.iter().all(|note| note.tid.is_some() == (scope == "thread")), "{slices:#?}");
    },
    { thread: "thread", process: "process", global: "global" }
);

#[test]
fn paired_tasks_cross_threads_and_overlap() {
    let slices = record_service(
        "domain = 'queue'
         [[task]]
         name = 'job'
         begin = 'submit_job'
         end = 'finish_job'
         id = 'arg0'
         end_id = 'arg1'
         capture.number = '(int)arg0'
         [[task]]
         function = ['submit_job', 'finish_job']",
    )
    .slices();
    assert_eq!(slices.args("job", "number"), json!([1, 2, 3]));
    let (submits, finishes) = (slices.named("submit_job"), slices.named("finish_job"));
    // Each of these calls lasts 20 µs, so its middle is clear of both ends.
    let middle = |call: &Slice| call.ts + 10_000;
    for (job, (submit, finish)) in slices.named("job").iter().zip([(0, 0), (1, 2), (3, 1)]) {
        assert_eq!(job.track_group.as_deref(), Some("queue"));
        assert!(
            job.ts < middle(submits[submit]) && (submit == 0 || job.ts > middle(submits[submit - 1])),
            "{job:?}"
        );
        assert!((middle(finishes[finish])..middle(finishes[finish + 1])).contains(&job.end()), "{job:?}");
    }
}

#[test]
fn markers_are_instants_in_their_scope() {
    let marker = |scope| {
        format!(
            "[[marker]]\nfunction = 'set_depth'\nname = '{scope}'\nscope = '{scope}'\ncapture.depth = 'depth'\n"
        )
    };
    let trace = record_service(&["thread", "process", "global"].map(marker).concat());
    let [markers] = trace.query(["
        select s.name, extract_arg(s.arg_set_id, 'debug.depth') depth, s.dur,
               case when s.track_id in (select id from thread_track) then 'thread'
                    when s.track_id in (select id from process_track) then 'process'
                    else 'global' end track
        from slice s order by s.name, s.ts"]);
    let expected = ["global", "process", "thread"].map(|scope| {
        [3, 9, -1].map(|depth| json!({ "name": scope, "depth": depth, "dur": 0, "track": scope }))
    });
    assert_eq!(markers, Value::from(expected.concat()));
}

#[test]
fn counters_are_set_or_changed_across_threads() {
    let trace = record_service(
        "[[counter]]
         name = 'Depth'
         function = 'set_depth'
         value = 'depth'
         [[counter]]
         name = 'Bytes'
         function = 'add_bytes'
         add = 'bytes'",
    );
    let samples = |name| {
        format!(
            "select value from counter join track on track.id = track_id where name = '{name}' order by ts"
        )
    };
    let found = trace.query([&samples("Depth"), &samples("Bytes")]);
    assert_eq!(
        found,
        [[3, 9, -1], [100, 70, 75]].map(|values| json!(values.map(|value| json!({ "value": value }))))
    );
}

#[test]
fn histograms_sum_all_submissions_exactly() {
    let histogram =
        |name, function, keys| format!("[[histogram]]\nname = '{name}'\nfunction = '{function}'\n{keys}\n");
    let trace = record_service(
        &[
            "domain = 'service'\n".into(),
            histogram("arrays", "submit_load", "x = 'xs'\ny = 'ys'\ncount = 'count'"),
            histogram("indices", "submit_load", "y = 'xs'\ncount = 'count'"),
            histogram("singles", "submit_job", "x = 'job'"),
            histogram("weighted", "submit_job", "x = 'job'\ny = 'job * 10'"),
            histogram("powers", "look_up", "x = 'key'\nbuckets = 'log2'"),
            histogram("tens", "look_up", "x = 'key'\nbuckets = 10"),
        ]
        .concat(),
    );
    let report = trace.report();
    for (name, x, y) in [
        ("arrays", json!([10, 20, 30]), json!([1, 7, u64::MAX - 1])),
        ("indices", json!([0, 1]), json!([30, 50])),
        ("singles", json!([1, 2, 3]), json!([1, 2, 1])),
        ("weighted", json!([1, 2, 3]), json!([10, 40, 30])),
        ("powers", json!([1, 2, 4, 8, 16]), json!([3, 1, 4, 8, 4])),
        ("tens", json!([0, 10]), json!([10, 10])),
    ] {
        let histogram = report.histogram(name);
        assert_eq!((&*histogram.domain, &histogram.x, &histogram.y), ("service", &x, &y), "{name}");
    }
    // The trace processor must accept the submissions too.
    trace.query([]);
}
