//! `itt-inject open`, with a script in place of the browser.

use std::net::TcpListener;

use itt_tests::paths::itt_inject;
use itt_tests::{Outcome, Scratch};

use super::record_game;

/// Asks wrongly in several ways, then as the Perfetto UI does, and logs the status and origin of each answer.
const BROWSER: &str = r#"#!/bin/sh
echo "$1" >link
url=${1#*url=}
ui='Origin: https://ui.perfetto.dev'
ask() { curl --silent --noproxy '*' --output received --write-out '%{http_code} %header{access-control-allow-origin}\n' "$@"; }
{
    ask "$url"
    ask --header 'Origin: https://example.test' "$url"
    ask --header "$ui" --header 'Host: example.test:9001' "$url"
    ask --header "$ui" "${url%/*}/game.toml"
    ask --header "$ui" --request POST "$url"
    ask --header "$ui" --request OPTIONS "$url"
    ask --header "$ui" "$url"
} >answers
touch done
"#;

/// One test, since the port is fixed.
#[test]
fn the_trace_goes_to_the_perfetto_ui_alone_or_the_user_is_told_what_to_do() {
    let scratch = Scratch::new();
    record_game(&scratch, &[], &["none", "1"]);
    let open = |browser: &str| {
        ["DISPLAY=", "WAYLAND_DISPLAY=", &format!("BROWSER={browser}"), &itt_inject(), "open"]
            .map(String::from)
    };
    let run = |browser: &str| -> Outcome { scratch.run(&open(browser).each_ref().map(|word| &**word)) };

    let argv = open(&scratch.script("browser", BROWSER));
    let running = itt_tests::Running::start(&mut scratch.command(&argv.each_ref().map(|word| &**word)));
    itt_tests::wait_until("the browser is done", || scratch.list("").contains(&"done".into()));
    running.finish().assert_success();
    assert!(scratch.read("link").starts_with(b"https://ui.perfetto.dev/#!/?url=http://127.0.0.1:9001/"));
    let expected = "403 \n403 \n403 \n404 \n405 \n200 https://ui.perfetto.dev\n200 https://ui.perfetto.dev\n";
    assert_eq!(String::from_utf8(scratch.read("answers")).unwrap(), expected);
    assert!(scratch.read("received") == scratch.read("out.pftrace"));

    let advice = ["https://ui.perfetto.dev", "Open trace file", "/out.pftrace"];
    for browser in ["", "false", "./absent"] {
        run(browser).assert_success().assert_says(&advice);
    }
    let _taken = TcpListener::bind("127.0.0.1:9001").expect("the port is free again");
    run("true").assert_refused(125, &["9001"]).assert_says(&advice);
}
