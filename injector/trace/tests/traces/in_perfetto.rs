use std::process::Command;

use itt_trace::*;
use tempfile::NamedTempFile;

use crate::support::*;

const PROBLEMS: &str = "select name, value from stats where value > 0 and severity != 'info'";

/// The rows of each query, as CSV without quotes or heading.
fn query<const N: usize>(trace: &NamedTempFile, queries: [&str; N]) -> [Vec<String>; N] {
    let tool = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/tools/tp");
    let separated = queries.iter().flat_map(|query| ["select 0 as next_query where 0", query]);
    let run = Command::new(tool).arg(trace.path()).args(separated).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    let text = String::from_utf8(run.stdout).unwrap().replace('"', "");
    let mut tables = text.split("next_query\n").skip(1);
    queries.map(|_| tables.next().unwrap().lines().skip(1).map(String::from).collect())
}

/// As `query`, for a trace that must load without complaint.
#[track_caller]
fn check(trace: &NamedTempFile, sql: &str, expected: &[&str]) {
    let [rows, problems] = query(trace, [&sql.replace("BOOT", &BOOT.to_string()), PROBLEMS]);
    assert_eq!(rows, expected);
    assert_eq!(problems, [""; 0]);
}

/// Perfetto files the arguments of each format under a different prefix.
fn prefix(format: Format) -> &'static str {
    if format == Format::Perfetto { "debug" } else { "args" }
}

#[test]
fn tasks_nest_with_exact_times() {
    for format in FORMATS {
        let trace = write(format, |writer| {
            writer.task(&task(INNER, 11, 18));
            writer.task(&Task { thread: WORKER, ending: Ending::TailCall, ..task(INNER, 12, 1_000_000_013) });
            writer.task(&Task { recursive: true, ..task(OUTER, 19, 20) });
            writer.task(&Task { in_children: Nanos(8), ..task(OUTER, 10, 21) });
            writer.task(&task(INNER, 30, 31));
            writer.task(&Task { ending: Ending::Unwound, ..task(INNER, 2, 5) });
            writer.thread_ended(MAIN);
            writer.task(&Task { ending: Ending::Unfinished, ..task(OUTER, 1, 40) });
        });
        let sql = format!(
            "select tid, s.name, category, ts - BOOT, dur, depth, extract_arg(s.arg_set_id, '{}.ended')
             from slice s join thread_track t on track_id = t.id join thread using (utid) order by ts",
            prefix(format)
        );
        let expected = [
            "100,outer,game,1,39,0,unfinished",
            "100,inner,db,2,3,1,unwound",
            "100,outer,game,10,11,1,",
            "100,inner,db,11,7,2,",
            "101,inner,db,12,1000000001,0,tail call",
            "100,outer,game,19,1,2,",
            "100,inner,db,30,1,1,",
        ];
        check(&trace, &sql, &expected);
    }
}

#[test]
fn every_nanosecond_of_many_blocks_arrives() {
    for format in FORMATS {
        let trace = write(format, |writer| {
            (0..30_000)
                .for_each(|call| writer.task(&task(INNER, call * 2003, call * 2003 + 1 + call % 2000)));
        });
        check(
            &trace,
            "select count(*) from slice where (ts - BOOT) % 2003 = 0 and dur = 1 + (ts - BOOT) / 2003 % 2000",
            &["30000"],
        );
    }
}

#[test]
fn the_last_name_of_a_thread_or_process_wins() {
    for format in FORMATS {
        let trace = write(format, |writer| {
            writer.task(&task(INNER, 1, 2));
            writer.process(ProcessKey(0), 100, "after-exec");
            writer.thread(WORKER, ProcessKey(0), 101, "renamed");
            writer.process(ProcessKey(1), 200, "child");
            writer.thread(ThreadKey(2), ProcessKey(1), 200, "child-main");
        });
        let sql = "select pid, p.name, tid, t.name from thread t join process p using (upid) where tid > 0 order by tid";
        check(
            &trace,
            sql,
            &["100,after-exec,100,main", "100,after-exec,101,renamed", "200,child,200,child-main"],
        );
    }
}

#[test]
fn overlapping_slices_keep_their_durations() {
    for format in FORMATS {
        let trace = write(format, |writer| {
            writer.frame(&frame(0, 0, 100));
            writer.frame(&Frame { thread: WORKER, frame_type: FrameType::Slow, ..frame(1, 50, 300) });
            writer.frame(&frame(2, 100, 120));
            for (placement, start) in [(Placement::Paired, 1000), (Placement::Fiber, 2000)] {
                writer.task(&Task { placement, ..task(INNER, start, start + 100) });
                writer.task(&Task { placement, ..task(INNER, start + 50, start + 300) });
            }
            writer.stall(MAIN, at(2060), at(2500));
        });
        let sql = format!(
            "select name, category, ts - BOOT, dur, extract_arg(arg_set_id, '{0}.frame'),
                    extract_arg(arg_set_id, '{0}.frame_type') from slice
             union all select 'frame time', '', ts - BOOT, cast(value as int), '', '' from counter order by 3, 1",
            prefix(format)
        );
        let expected = [
            "frame time,,0,100,,",
            "paint,game,0,100,0,good",
            "frame time,,50,250,,",
            "paint,game,50,250,1,slow",
            "frame time,,100,20,,",
            "paint,game,100,20,2,good",
            "inner,db,1000,100,,",
            "inner,db,1050,250,,",
            "inner,db,2000,100,,",
            "inner,db,2050,250,,",
            "Waiting for itt-inject,itt-inject,2060,440,,",
        ];
        check(&trace, &sql, &expected);
    }
}

#[test]
fn frames_that_touch_share_a_lane_under_their_domain() {
    let trace = write(Format::Perfetto, |writer| {
        [(0, 10), (10, 20), (20, 20), (20, 35)]
            .iter()
            .for_each(|&(start, end)| writer.frame(&frame(0, start, end)));
    });
    let sql = "select parent.name, lane.name, count(*), sum(dur), max(depth) from slice
               join track lane on lane.id = track_id join track parent on parent.id = lane.parent_id group by track_id";
    check(&trace, sql, &["game,paint frames,4,35,0"]);
}

#[test]
fn arguments_keep_their_types() {
    let whole = [
        NumberType::S8.value(0x1ff),
        NumberType::U32.value(u64::MAX),
        NumberType::Float.value(1.5f32.to_bits().into()),
        Value::Bool(true),
        Value::Pointer(0xabc),
        Value::Text(b"\xc3\xa9\xff\0z"),
        Value::Array(NumberType::S16, &[1, 0, 0xfe, 0xff]),
        Value::Stack(&["callee", "main"]),
        Value::Unreadable,
        Value::Null,
    ];
    let cut = [Value::Text(b"abc"), Value::Bytes(&[1, 0xfe]), Value::List(&[Value::Unreadable])];
    let values = whole.map(|value| (value, false)).into_iter().chain(cut.map(|value| (value, true)));
    let args = Vec::from_iter(values.zip(0..).map(|((value, cut), key)| Arg { key: Key(key), value, cut }));
    for format in FORMATS {
        let trace =
            write(format, |writer| writer.task(&Task { args: &args, slow: true, ..task(INNER, 1, 2) }));
        let sql = format!(
            "select substr(key, instr(key, '.') + 1) as short, display_value from slice join args using (arg_set_id)
             where key like '{}.%' order by cast(substr(short, 2) as int), short",
            prefix(format)
        );
        // Perfetto's JSON importer leaves an escaped backslash doubled.
        let text = if format == Format::Perfetto { r"k5,é\xff\x00z" } else { r"k5,é\\xff\\x00z" };
        let expected = [
            "k0,-1",
            "slow,true",
            "k1,4294967295",
            "k2,1.5",
            "k3,true",
            "k4,0xabc",
            text,
            "k6[0],1",
            "k6[1],-2",
            "k7[0],callee",
            "k7[1],main",
            "k8,<unreadable>",
            "k9,<null>",
            "k10,abc…",
            "k11,01fe…",
            "k12[0],<unreadable>",
            "k12[1],…",
        ];
        check(&trace, &sql, &expected);
    }
}

#[test]
fn markers_and_counters_lie_in_their_scopes_and_sums_add_no_slice() {
    for format in FORMATS {
        let trace = write(format, |writer| {
            for (scope, time) in
                [(Scope::Thread(WORKER), 1), (Scope::Process(ProcessKey(0)), 2), (Scope::Global, 3)]
            {
                writer.marker(&Marker { scope, label: INNER, time: at(time), args: &[] });
            }
            writer.metadata(&Marker { scope: Scope::Thread(MAIN), label: OUTER, time: at(4), args: &[] });
            for (time, value) in [(5, Number::from(-7i64)), (6, Number::Real(0.5))] {
                writer.counter(&Counter { process: ProcessKey(0), label: PAINT, time: at(time), value });
            }
            writer.paused(at(7), at(8));
            writer.histogram(PAINT, &[(Number::ZERO, Number::ZERO)]);
            writer.task(&Task { placement: Placement::Hidden, ..task(INNER, 1, 2) });
        });
        let sql = "select ts - BOOT, s.name, dur, (select tid from thread_track join thread using (utid) where thread_track.id = track_id),
                          (select pid from process_track join process using (upid) where process_track.id = track_id) from slice s
                   union all select ts - BOOT, replace(name, ' value', ''), value, '', '' from counter join track t on t.id = track_id order by 1";
        let expected = [
            "1,inner,0,101,",
            "2,inner,0,,100",
            "3,inner,0,,",
            "4,outer,0,100,",
            "5,paint,-7,,",
            "6,paint,0.5,,",
            "7,Recording paused,1,,",
            "8,Recording paused,0,,",
        ];
        check(&trace, sql, &expected);
    }
}

#[test]
fn lost_events_set_the_data_loss_statistic() {
    let trace = write(Format::Perfetto, |writer| {
        [3, 4].into_iter().for_each(|events| writer.gap(&Gap::Lost { events, reason: "overwritten".into() }));
    });
    assert_eq!(query(&trace, [PROBLEMS]), [["traced_buf_trace_writer_packet_loss,7"]]);
}

#[test]
fn a_killed_writer_leaves_what_it_flushed() {
    for format in FORMATS {
        let (trace, mut writer) = start(format);
        writer.task(&task(INNER, 1, 2));
        writer.flush();
        writer.task(&task(OUTER, 0, 3));
        drop(writer);
        check(&trace, "select name from slice", &["inner"]);
        assert_eq!(read(trace.path(), &mut Log::default()).unwrap(), Completeness::CutShort);
    }
}

#[test]
fn ten_thousand_short_threads_keep_their_tasks() {
    let trace = write(Format::Perfetto, |writer| {
        for number in 2..10_002 {
            let (thread, start) = (ThreadKey(number), u64::from(number) * 10);
            writer.thread(thread, ProcessKey(0), 1000 + number % 5000, "short");
            writer.task(&Task { thread, ..task(INNER, start, start + 3) });
            writer.thread_ended(thread);
        }
    });
    let sql =
        "select count(*), count(distinct utid), sum(dur) from slice join thread_track t on t.id = track_id";
    check(&trace, sql, &["10000,10000,30000"]);
}

#[test]
fn deep_recursion_keeps_every_duration() {
    const DEPTH: u64 = 100_000;
    let trace = write(Format::Perfetto, |writer| {
        for depth in (0..DEPTH).rev() {
            let end = 10 * (2 * DEPTH - depth);
            writer.task(&task(INNER, end - 3, end - 2));
            writer.task(&task(OUTER, 10 * depth, end));
        }
    });
    let sql = format!(
        "select tid, count(*) from slice s join thread_track t on t.id = track_id join thread using (utid)
         where dur = iif(s.name = 'inner', 1, 2 * (10 * {DEPTH} - (ts - BOOT)))"
    );
    check(&trace, &sql, &[&format!("100,{}", 2 * DEPTH)]);
}

#[test]
fn samples_show_their_threads_and_stacks() {
    for (format, table) in
        [(Format::Perfetto, "perf_sample"), (Format::ChromeJson, "cpu_profile_stack_sample")]
    {
        let trace = write(format, |writer| {
            let running = Sample {
                thread: MAIN,
                time: at(999),
                weight: Nanos(1000),
                blocked: false,
                stack: &STACK[1..],
            };
            writer.sample(&running);
            writer.sample(&Sample {
                thread: WORKER,
                time: at(1999),
                blocked: true,
                stack: &STACK,
                ..running
            });
            writer.sample(&Sample { time: at(2999), stack: &STACK, ..running });
        });
        let sql = format!(
            "with recursive path(id, names) as (
                 select c.id, f.name from stack_profile_callsite c join stack_profile_frame f on f.id = frame_id
                 where parent_id is null
                 union all select c.id, names || ' ' || f.name from path
                 join stack_profile_callsite c on parent_id = path.id join stack_profile_frame f on f.id = frame_id)
             select tid, ts - BOOT, replace(names, '(root) ', '')
             from {table} join thread using (utid) join path on path.id = callsite_id order by ts"
        );
        let expected =
            ["100,999,main load", "101,1999,main load nanosleep (blocked)", "100,2999,main load nanosleep"];
        check(&trace, &sql, &expected);
    }
}
