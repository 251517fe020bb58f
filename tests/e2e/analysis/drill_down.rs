//! Narrowing a report to a domain, frame type, frame or function.

use itt_tests::Scratch;
use serde_json::json;

use super::{column, record_game, report};

#[test]
fn each_option_narrows_the_report() {
    let scratch = Scratch::new();
    record_game(&scratch, &["--task", "main"], &["sleep"]);
    let graphics = report(&scratch, &["--domain", "graphics"]);
    assert_eq!((column(&graphics["functions"], "name"), &graphics["frames"]), (json!(["draw"]), &json!([])));

    let slow = &report(&scratch, &["--frame-type", "slow"])["frames"][0];
    assert_eq!(slow["breakdown"]["frames"], slow["slow"]);
    assert_eq!(slow["breakdown"]["tasks"]["functions"][0]["name"], "load_asset");

    let one = &report(&scratch, &["--frame", "7", "--function", "draw"])["frames"][0];
    assert_eq!(column(&one["slowest"], "frame"), json!([7]));
    assert_eq!(column(&one["breakdown"]["tasks"]["stacks"], "name"), json!(["main", "draw"]));

    let part = report(&scratch, &["--function", "asset"]);
    assert_eq!(column(&part["functions"], "name"), json!(["load_asset"]));
    assert_eq!(column(&part["breakdown"]["tasks"]["stacks"], "name"), json!(["main", "load_asset"]));

    let text = |options: &[&str]| scratch.tool(&[&["report"], options].concat());
    text(&["--frame", "40"]).assert_lists(&["call stacks in frame 40 of render", "    load_asset\n"]);
    text(&["--group-by", "path"]).assert_lists(&["By path", "load_asset  \"grass.png\""]);
}

#[test]
fn what_the_trace_lacks_is_refused_with_what_it_has() {
    let scratch = Scratch::new();
    record_game(&scratch, &[], &["none", "1"]);
    for (options, words) in [
        (&["--domain", "sound"][..], &["sound", "game, graphics"][..]),
        (&["--group-by", "colour"], &["colour", "layer, path"]),
        (&["--function", "paint"], &["paint", "draw"]),
        (&["--frame", "60"], &["no frame `60`"]),
        (&["--frame", "1", "--domain", "graphics"], &["no frames"]),
        (&["--frame-type", "quick"], &["slow, good, fast"]),
        (&["--slow", "20"], &["unit"]),
        (&["--slow", "5ms", "--fast", "6ms"], &["--fast is longer"]),
    ] {
        scratch.tool(&[&["report"], options].concat()).assert_refused(125, words);
    }
}
