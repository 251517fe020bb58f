//! CSV, folded stacks and time windows.

use itt_analysis::export::{CsvWriter, folded};
use itt_trace::*;

use crate::support::*;

fn csv(interval: Interval, record: impl FnOnce(&mut Window<CsvWriter<&mut Vec<u8>>>)) -> Vec<String> {
    let mut bytes = Vec::new();
    let mut window = Window::new(CsvWriter::new(&mut bytes, &["level".into()]), interval);
    introduce(&mut window);
    record(&mut window);
    window.finish().finish().unwrap();
    String::from_utf8(bytes).unwrap().lines().skip(1).map(String::from).collect()
}

#[test]
fn text_in_csv_is_never_a_formula() {
    let rows = csv(Interval::ALL, |sink| {
        sink.label(Label(3), "=SUM(A1)", "@domain");
        for value in [Value::Text(b" +1,\"x\"\x1b"), Value::Signed(-5)] {
            sink.task(&Task { args: &[Arg::new(Key(0), value)], ..task(Label(3), 1, 3) });
        }
    });
    let common = "task,'=SUM(A1),'@domain,100,100,1,2,2,,,,,";
    assert_eq!(rows, [format!(r#"{common}"' +1,""x""\u{{1b}}""#), format!("{common}-5")]);
}

#[test]
fn a_window_keeps_what_touches_it_and_the_state_at_its_start() {
    let rows = csv(Interval { start: Timestamp(20), end: Timestamp(40) }, |sink| {
        for (start, end) in [(0, 20), (15, 25), (30, 50), (40, 60)] {
            sink.task(&task(DRAW, start, end));
        }
        for time in [5, 10, 30, 45] {
            sink.counter(&Counter {
                process: ProcessKey(0),
                label: LOAD,
                time: Timestamp(time),
                value: time.into(),
            });
        }
        sink.metadata(&Marker { scope: Scope::Global, label: TICK, time: Timestamp(1), args: &[] });
        sink.marker(&Marker { scope: Scope::Global, label: TICK, time: Timestamp(1), args: &[] });
    });
    let expected = [
        "task,draw,game,100,100,15,10,10,,,,,",
        "task,draw,game,100,100,30,20,20,,,,,",
        "counter,load,game,100,,20,,,,,,10,",
        "counter,load,game,100,,30,,,,,,30,",
        "metadata,tick,game,,,20,,,,,,,",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn folded_stacks_are_of_samples_or_tasks_and_cut_to_the_window() {
    let trace = trace(|writer| {
        writer.label(Label(3), "[u8; 4]\n", "game");
        sample(writer, MAIN, 0, 2 * MS, "main draw");
        writer.task(&task(Label(3), MS, 2 * MS));
        sample(writer, MAIN, 2 * MS, 5 * MS, "main usleep");
        writer.task(&task(DRAW, 0, 5 * MS));
    });
    let samples = "main;draw 2000000\nmain;usleep;(blocked) 3000000\n";
    assert_eq!(folded(&*trace, Interval::ALL, false).unwrap(), samples);
    let window = Interval { start: Timestamp(MS / 2), end: Timestamp(3 * MS) };
    assert_eq!(folded(&*trace, window, true).unwrap(), "draw 1500000\ndraw;[u8, 4]\\n 1000000\n");
}

#[test]
fn deep_recursion_keeps_all_of_its_time() {
    const DEPTH: u64 = 50_000;
    let trace = trace(|writer| {
        (0..DEPTH).for_each(|level| writer.task(&task(DRAW, DEPTH - level, DEPTH + level + 2)))
    });
    let stacks = folded(&*trace, Interval::ALL, true).unwrap();
    let times = stacks.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
    assert_eq!(times.sum::<u64>(), 2 * DEPTH);
    assert!(stacks.len() < 1 << 20);
}
