//! A real server, whose own statistics say what the trace must hold.

use std::collections::BTreeMap;

use itt_tests::redis::{COMMANDS_BY_NAME, Redis};

use super::state::State;
use super::target::assert_left_cleanly;

#[test]
fn the_commands_agree_with_the_servers_statistics() {
    let redis = Redis::start();
    redis.cli(&["config", "resetstat"]);
    let tool = redis.attach(COMMANDS_BY_NAME);
    redis.benchmark(&["-n", "20000", "-P", "16", "-t", "set,get,incr,lpush"]);
    tool.signal(rustix::process::Signal::INT);
    let recording = redis.scratch.finish_tracing(tool);
    assert_left_cleanly(&recording.run);

    let statistics = redis.cli(&["info", "commandstats"]);
    let calls = |line: &str| {
        let (name, rest) = line.strip_prefix("cmdstat_")?.split_once(":calls=")?;
        Some((name.to_owned(), rest.split(',').next()?.parse().ok()?))
    };
    let mut expected: BTreeMap<String, usize> = statistics.lines().filter_map(calls).collect();
    assert_eq!(expected.remove("config|resetstat"), Some(1));
    assert!(expected["set"] >= 20000);
    let recorded = recording.report().functions.into_iter().map(|function| (function.name, function.calls));
    assert_eq!(BTreeMap::from_iter(recorded), expected);
    State::of(redis.server.pid()).assert_code_is_from_files();
}
