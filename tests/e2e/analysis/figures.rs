//! The report's figures, against SQL in Perfetto's trace processor.

use itt_tests::Scratch;
use serde_json::{Value, json};

use super::{column, list, number, record_game, report};

const TASKS: &str =
    "(select s.*, extract_arg(arg_set_id, 'debug.layer') layer from slice s where name != 'render')";
const FRAMES: &str = "(select *, extract_arg(arg_set_id, 'debug.frame') frame,
    extract_arg(arg_set_id, 'debug.frame_type') type from slice where name = 'render')";

/// Adds each row's rank by duration and the size of its group, then selects the figures of each group.
fn statistics(rows: &str, group: &str, more: &str) -> String {
    let percentiles = [("p50", 500), ("p90", 900), ("p99", 990), ("p999", 999)].map(|(name, per_mille)| {
        format!("min(iif(place * 1000 >= size * {per_mille}, dur, null)) {name}_ns")
    });
    format!(
        "select sum(dur) total_ns, max(dur) max_ns, {}, {more}
         from (select *, row_number() over (partition by {group} order by dur) place,
                      count(*) over (partition by {group}) size from {rows})
         group by {group} order by total_ns desc",
        percentiles.join(", ")
    )
}

/// Checks each figure that both have, and that there are as many as `count`.
#[track_caller]
fn assert_agrees(ours: &Value, theirs: &Value, count: usize) {
    let shared = theirs.as_object().unwrap().iter().filter(|(key, _)| !ours[key].is_null());
    for (key, expected) in shared.clone() {
        if key.starts_with('p') || key.ends_with("fps") {
            assert!(
                (number(&ours[key]) / number(expected) - 1.0).abs() <= 0.01,
                "{key}: {ours} against {theirs}"
            );
        } else {
            assert_eq!(&ours[key], expected, "{key}: {ours} against {theirs}");
        }
    }
    assert_eq!(shared.count(), count, "{ours} against {theirs}");
}

#[test]
fn frames_agree_with_sql() {
    let scratch = Scratch::new();
    let trace = record_game(&scratch, &[], &["sleep"]);
    let ours = &report(&scratch, &[])["frames"][0];
    let more = "count(*) count, sum(type = 'slow') slow, sum(type = 'good') good, sum(type = 'fast') fast,
        1e9 / avg(dur) fps, 1e9 / avg(iif((size - place) * 100 < size, dur, null)) low_1_percent_fps,
        1e9 / avg(iif((size - place) * 1000 < size, dur, null)) low_0_1_percent_fps";
    let bins = list(&ours["histogram"]).iter().map(|bin| {
        let (from, to) = (&bin["from_ns"], &bin["to_ns"]);
        format!("select count(*) count from {FRAMES} where dur >= {from} and dur < {to}")
    });
    let [figures, slowest, bins, reclassified, draw] = trace.query([
        &statistics(FRAMES, "name", more),
        &format!("select frame, ts start_ns, dur duration_ns from {FRAMES} order by dur desc, ts limit 10"),
        &Vec::from_iter(bins).join(" union all "),
        &format!("select sum(dur > 2500000) slow, sum(dur < 2200000) fast from {FRAMES}"),
        &format!(
            "select sum(t.dur) spent, f.frame from {FRAMES} f join {TASKS} t on t.ts between f.ts and f.ts + f.dur
             where t.name = 'load_asset' group by f.frame order by spent"
        ),
    ]);
    assert_agrees(ours, &figures[0], 13);
    (0..10).for_each(|rank| assert_agrees(&ours["slowest"][rank], &slowest[rank], 3));
    let in_bin =
        |bin: &Value| ["slow", "good", "fast"].iter().map(|kind| number(&bin[kind]) as u64).sum::<u64>();
    let counts: Vec<_> = list(&ours["histogram"]).iter().map(in_bin).collect();
    assert_eq!((json!(counts), counts.iter().sum()), (column(&bins, "count"), 60u64));
    assert_agrees(
        &report(&scratch, &["--slow", "400fps", "--fast", "2.2ms"])["frames"][0],
        &reclassified[0],
        2,
    );

    let (median, most) = (number(&draw[29]["spent"]), number(&draw[59]["spent"]));
    let cause = &report(&scratch, &["--frame", "40"])["frames"][0]["slowest"][0]["causes"][0];
    assert_eq!((number(&cause["typical_ns"]), number(&cause["extra_ns"])), (median, most - median));
}

#[test]
fn functions_groups_and_stacks_agree_with_sql() {
    let scratch = Scratch::new();
    let trace = record_game(&scratch, &["--task", "await_worker", "--task", "main"], &["none"]);
    let ours = report(&scratch, &["--group-by", "layer", "--stacks"]);
    let self_ns = "sum(dur - (select ifnull(sum(c.dur), 0) from slice c where c.parent_id = task)) self_ns";
    let [functions, groups, calls] = trace.query([
        &statistics(&format!("(select *, id task from {TASKS})"), "name", &format!("name, count(*) calls, {self_ns}")),
        &statistics(&format!("(select * from {TASKS} where name = 'draw')"), "layer", "layer value, count(*) calls"),
        &format!("select ts start_ns, dur duration_ns, layer from {TASKS} where name = 'draw' order by dur desc, ts"),
    ]);
    let named =
        |rows: &Value, name: &Value| list(rows).iter().find(|row| &row["name"] == name).unwrap().clone();
    assert_eq!((list(&functions).len(), list(&ours["groups"]).len()), (4, 3));
    for function in list(&functions) {
        assert_agrees(&named(&ours["functions"], &function["name"]), function, 8);
        assert_agrees(&named(&ours["breakdown"]["tasks"]["functions"], &function["name"]), function, 3);
    }
    (0..3).for_each(|rank| assert_agrees(&ours["groups"][rank], &groups[rank], 6));
    let slowest = &named(&ours["functions"], &json!("draw"))["slowest"];
    for rank in 0..10 {
        assert_agrees(&slowest[rank], &calls[rank], 2);
        assert_eq!(slowest[rank]["values"]["layer"], calls[rank]["layer"]);
    }
    let hooks = &ours["hooks"];
    assert!(
        number(&hooks["per_call_ns"]) > 0.0
            && number(&hooks["total_ns"]) == 301.0 * number(&hooks["per_call_ns"])
    );
}
