//! Values from Debian's stripped programs, checked against what they report or gdb has counted.

use itt_tests::Scratch;
use serde_json::json;

use crate::recording::sqlite::{JOIN, sqlite_session};

#[test]
fn the_slowest_sql_statement() {
    let rules = "[[metadata]]
                 function = 'sqlite3_prepare_v2'
                 at = 'exit'
                 id = '*(void **)arg3'
                 capture.sql = '(char *)arg1'
                 [[task]]
                 function = 'sqlite3_step'
                 id = 'arg0'
                 name = '{sql}'";
    let scratch = Scratch::new();
    let report = scratch.record(rules, &sqlite_session(&scratch)).report();
    assert_eq!(report.functions.iter().map(|function| function.calls).sum::<usize>(), 4009);
    assert_eq!((report.calls("SELECT * FROM t;"), report.calls("INSERT INTO t VALUES(1999);")), (2001, 1));
    let slowest = report.functions.iter().max_by_key(|function| function.max_ns);
    assert_eq!(slowest.map(|function| &*function.name), Some(JOIN));
}

#[test]
fn video_packet_sizes() {
    let rules = "[[task]]
                 function = ['avcodec_send_frame', 'avcodec_receive_packet']
                 [[marker]]
                 name = 'packet'
                 function = 'avcodec_receive_packet'
                 when = '(int)retval == 0'
                 capture.size = { value = '*(int *)(arg1 + 32)', at = 'exit' }";
    let command = "ffmpeg -nostdin -v error -f lavfi -i testsrc=size=320x240:rate=25 -frames:v 100 \
                   -pix_fmt yuv420p -c:v libx264 -threads 1 -f framecrc -";
    let recording = Scratch::new().trace_rules(rules, &Vec::from_iter(command.split(' ')));
    let listing = recording.run.assert_success().text();
    let packets = listing.lines().filter(|line| !line.starts_with('#'));
    let sizes: Vec<u64> = packets.filter_map(|line| line.split(',').nth(4)?.trim().parse().ok()).collect();
    let slices = recording.slices();
    assert_eq!((slices.count("avcodec_send_frame"), slices.count("avcodec_receive_packet")), (101, 201));
    assert_eq!((sizes.len(), slices.args("packet", "size")), (100, json!(sizes)));
}

#[test]
fn allocation_sizes_in_python() {
    let rules = "[[histogram]]
                 name = 'Sizes'
                 function = 'malloc'
                 when = 'arg0 > 12000 && arg0 < 12100'
                 x = 'arg0'";
    let script = "n = 12000\nfor _ in range(500): block = b'x' * n";
    let report = Scratch::new().record(rules, &["/usr/bin/python3", "-I", "-S", "-c", script]).report();
    let sizes = report.histogram("Sizes");
    assert_eq!((&sizes.x, &sizes.y), (&json!([12_033]), &json!([500])));
}

#[test]
fn blocks_of_a_threaded_compressor() {
    let rules = "[[task]]
                 function = 'lzma_block_header_encode'
                 [[task]]
                 function = 'lzma_index_append'
                 capture.size = 'arg3'";
    let scratch = Scratch::new();
    scratch.write("input", "some text, again".repeat(1 << 18));
    let slices = scratch.record(rules, &["xz", "-k", "-1", "-T2", "--block-size=524288", "input"]).slices();
    assert_eq!(slices.count("lzma_block_header_encode"), 8);
    assert_eq!(slices.args("lzma_index_append", "size"), json!(vec![524_288; 8]));
}

#[test]
fn one_cxx_overload_in_apt() {
    let rules = "[[task]]
                 function = 'Configuration::Set(char const*, std::string const&)'
                 name = 'set'
                 capture.key = '(char *)arg1'";
    let plain = Scratch::new().record(rules, &["apt-config", "dump"]).report().calls("set");
    let slices =
        Scratch::new().record(rules, &["apt-config", "-o", "A::One=1", "-o", "A::Two=2", "dump"]).slices();
    assert_eq!(slices.count("set"), plain + 2);
    assert!(["A::One", "A::Two"].iter().all(|key| slices.iter().any(|call| call.arg("key") == *key)));
}
