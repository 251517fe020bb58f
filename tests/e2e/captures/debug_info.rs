//! Wherever the types and names come from, a rule gives the same values.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use itt_tests::{Program, Scratch, Trace, build};
use serde_json::json;

use super::{assert_args, with_debug_info};

const RULES: &str = "[[task]]
                     function = 'take_widget'
                     capture.x = 'widget->next->corner.x'
                     capture.layer = 'widget->layer'
                     capture.mode = 'widget->mode'";

#[track_caller]
fn assert_typed(trace: &Trace) {
    assert_args(trace.slices().only("take_widget"), json!({ "x": 7, "layer": 21, "mode": "BUSY" }));
}

/// A folder with the program as `app`, after a shell script has worked on it.
fn prepare(script: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.copy(&with_debug_info("captures/values.c"), "app");
    scratch.run(&["sh", "-ec", script]).assert_success();
    scratch
}

fn build_id(scratch: &Scratch, program: &str) -> String {
    let notes = scratch.run(&["readelf", "--notes", program]).text();
    notes.lines().find_map(|line| line.trim().strip_prefix("Build ID: ")).expect("a build id").into()
}

cases!(
    dwarf,
    |toolchain| {
        let program = Program::new("captures/values.c").by(toolchain).build();
        assert_typed(&Scratch::new().record(RULES, &[&program]));
    },
    {
        gcc_4: "gcc -gdwarf-4",
        gcc_5: "gcc -gdwarf-5",
        clang_4: "clang -gdwarf-4",
        clang_5: "clang -gdwarf-5",
        compressed: "gcc -g -gz=zlib",
        type_units: "gcc -g -fdebug-types-section",
        link_time_optimised: "gcc -g -flto",
        gcc_split_4: "gcc -gdwarf-4 -gsplit-dwarf",
        gcc_split_5: "gcc -gdwarf-5 -gsplit-dwarf",
        clang_split: "clang -g -gsplit-dwarf",
    }
);

#[test]
fn a_debug_link_gives_names_and_types() {
    let scratch =
        prepare("objcopy --only-keep-debug app app.debug; objcopy -S --add-gnu-debuglink=app.debug app");
    assert_typed(&scratch.record(RULES, &["./app"]));
}

#[test]
fn a_debug_file_of_another_build_is_not_used() {
    let scratch =
        prepare("objcopy --only-keep-debug app app.debug; objcopy -g --add-gnu-debuglink=app.debug app");
    scratch.copy(&Program::new("captures/values.c").flags("-g -O0").build(), "app.debug");
    scratch.trace_rules(RULES, &["./app"]).run.assert_refused(125, &["widget"]);
}

#[test]
fn the_systems_debug_files_are_found_by_build_id() {
    let rules = "[[task]]
                 function = '_IO_new_file_xsputn'
                 module = 'libc'
                 name = 'write text'
                 capture = { text = '(char *)data', descriptor = 'f->_fileno' }";
    let slices = Scratch::new().record(rules, &[&build("basics/batches.c")]).slices();
    assert_args(slices.only("write text"), json!({ "text": "done", "descriptor": 1 }));
}

/// Serves one file on the loopback interface, and returns the server's URL.
fn serve(path: String, content: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").expect("listen");
    let url = format!("http://{}", listener.local_addr().expect("the server's address"));
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let request: String = lines.take_while(|line| !line.is_empty()).collect();
            let found = request.starts_with(&format!("GET {path} "));
            let (status, body) = if found { ("200 OK", &content[..]) } else { ("404 Not Found", &[][..]) };
            let head =
                format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            // A client that hangs up early fails the test by itself.
            client.write_all(&[head.as_bytes(), body].concat()).ok();
        }
    });
    url
}

#[test]
fn a_debuginfod_server_gives_names_and_types() {
    let scratch = prepare("objcopy --only-keep-debug app served; strip app");
    let url = serve(format!("/buildid/{}/debuginfo", build_id(&scratch, "app")), scratch.read("served"));
    scratch.write("rules.toml", RULES);
    let mut command = scratch.tracing_command(&[], &["--strict", "-r", "rules.toml"], &["./app"]);
    command
        .env("DEBUGINFOD_URLS", url)
        .env("XDG_CACHE_HOME", scratch.path("cache"))
        .env("no_proxy", "127.0.0.1");
    let recording = scratch.finish_tracing(itt_tests::Running::start(&mut command));
    recording.run.assert_success();
    assert_typed(&recording);
}

#[test]
fn mini_debug_info_gives_names() {
    let scratch = prepare(
        "objcopy --only-keep-debug app mini; objcopy -S --keep-symbol=take_text mini; xz mini
         objcopy -S --add-section .gnu_debugdata=mini.xz app",
    );
    scratch.record("[[task]]\nfunction = 'take_text'", &["./app"]).assert_counts(&[("take_text", 4)]);
}

#[test]
fn pasted_declarations_stand_in_for_debug_information() {
    let rules = format!(
        "types = '''
         enum mode {{ IDLE, BUSY = 5, BROKEN = -2 }};
         typedef struct {{ int x, y; }} point; /* in pixels */
         struct widget {{ point corner; struct widget *next;
                         unsigned visible : 1, layer : 5; enum mode mode; }};
         '''
         {RULES}
         signature = 'void take_widget(const struct widget *widget, const double *samples, int count);'"
    );
    assert_typed(&prepare("strip -g app").record(&rules, &["./app"]));
}

#[test]
fn an_offset_names_a_function_of_one_build_only() {
    let scratch = prepare("nm app | grep ' take_text$' >symbol; strip app");
    let offset = String::from_utf8_lossy(&scratch.read("symbol")[..16]).into_owned();
    let rules =
        |id: &str| format!("[[task]]\nname = 'text'\nmodule = 'app'\noffset = 0x{offset}\nbuild_id = '{id}'");
    scratch.record(&rules(&build_id(&scratch, "app")), &["./app"]).assert_counts(&[("text", 4)]);

    scratch.write("other.toml", rules(&"ab".repeat(20)));
    scratch.trace(&["--strict", "-r", "other.toml"], &["./app"]).run.assert_exit(125).assert_says(&["build"]);
}

#[test]
fn damaged_files_get_a_message_and_never_a_panic() {
    let scratch = prepare("");
    scratch.write("rules.toml", RULES);
    let intact = scratch.read("app");
    let elf = goblin::elf::Elf::parse(&intact).expect("parse the program");
    let sections = elf.section_headers.iter().filter(|section| !section.is_alloc());
    let headers = [16..64, elf.header.e_shoff as usize..intact.len()];
    for (number, range) in sections.filter_map(|section| section.file_range()).chain(headers).enumerate() {
        for stride in [1, 7, 61] {
            let mut damaged = intact.clone();
            damaged[range.clone()].iter_mut().step_by(stride).for_each(|byte| *byte ^= 0xa5);
            let file = format!("damaged-{number}-{stride}");
            scratch.write(&file, damaged);
            scratch.run(&["chmod", "+x", &file]).assert_success();
            let run = scratch.tool(&["check", "--rules", "rules.toml", &format!("./{file}")]);
            assert!(
                matches!(run.status.code(), Some(0 | 1 | 125 | 126)) && !run.stderr.contains("panicked"),
                "{run}"
            );
            assert!(!run.stdout.is_empty() || !run.stderr.is_empty(), "{run}");
        }
    }
}
