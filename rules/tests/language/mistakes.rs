//! Files that are refused, and what is said about them.

use itt_rules::{Loader, limits};

use crate::{assert_mistake, load, load_files};

#[test]
fn mistakes_are_shown_as_a_compiler_shows_them() {
    let mistakes = load("[[frame]]\nfunction = \"f\"\nslwo = \"1ms\"\nfast = 10\n").unwrap_err();
    let expected = r#"error: unknown key `slwo`
 --> test.toml:3:1
  |
3 | slwo = "1ms"
  | ^^^^
  |
  = help: did you mean `slow`?

error: `10` needs a unit: ns, us, ms, s, min or h
 --> test.toml:4:8
  |
4 | fast = 10
  |        ^^
  |
  = help: write "10ms" or "10fps""#;
    assert_eq!(mistakes.render(false), expected);
    assert!(mistakes.render(true).contains('\x1b'));
}

#[test]
fn each_mistake_in_a_key_is_reported_once() {
    for (keys, underlined, says) in [
        ("slow = '16,6ms'", "'16,6ms'", "with a point"),
        ("slow = '0 fps'", "'0 fps'", "out of range"),
        ("slow = '5ms'\nfast = '60fps'", "fast", "longer than `slow`"),
        ("pair = 'proces'", "'proces'", "`thread`, `process`"),
        ("every = 0", "0", "from 1"),
        ("boundary = 'g'", "boundary", "only one of"),
        ("end_id = 'arg0'", "end_id", "needs an `end`"),
        ("offset = 16", "offset", "either `function` or `offset`"),
        ("module = '/lib/libc.so.6'", "'/lib/libc.so.6'", "without folders"),
        ("exclude = ['a', 'b(int']", "'b(int'", "not balanced"),
        ("within = []", "within", "names no function"),
        ("paused = true", "paused", "top of the file"),
        ("name = 'a {widht}'\ncapture.width = 1", "{widht}", "did you mean `width`"),
        ("name = 'a {'", "{", "no partner"),
        ("name = '{n}'\ncapture.n = '1 + )'", ")", "expected a value"),
        ("capture.n = { type = 'u8' }", "n", "needs a `value`"),
        ("capture.n = { value = 1, max = 70000 }", "max", "at most 65536"),
        ("capture.n = { value = 1, names = { one = 'x' } }", "one", "whole number"),
        ("capture.n = { value = 'retval', at = 'entry' }", "retval", "no value at entry"),
        ("when = 'a = 1'", "=", "`==`"),
        ("when = 'strlen(s) > 1'", "(", "cannot call"),
        (r#"when = "  s == \"\u00e9\" && @ ""#, "@", "no meaning"),
        ("when = \"\"\"\r\n a && \\\r\n  b\r\n && 09\"\"\"", "09", "not a number"),
        ("signature = 'void f(int a,, int b)'", ",", "expected"),
    ] {
        assert_mistake(load(&format!("[[frame]]\nfunction = 'f'\n{keys}")), underlined, says);
    }
}

#[test]
fn each_mistake_in_a_file_is_reported_once() {
    for (text, underlined, says) in [
        ("[[tasks]]\nfunction = 'f'", "tasks", "did you mean `task`"),
        ("[[task]]\nname = 'n'", "[[task]]", "needs `function`"),
        ("[[task]]\nfunction = [1]", "1", "expected a string"),
        ("[[task]]\nbegin = 'f'", "begin", "needs an `end`"),
        ("[[task]]\noffset = 1\nmodule = 'm'", "offset", "`build_id`"),
        ("[task]\nfunction = 'f'\n[task]\nfunction = 'g'", "task", "[[task]]"),
        ("[task]\nfunction = “f”", "“f”", "straight quotes"),
        ("[counter]\nfunction = 'f'", "[counter]", "needs `value`"),
        ("[histogram]\nfunction = 'f'\ny = 1", "[histogram]", "needs `x`"),
        (
            "histogram = [{ function = 'f', x = 1, name = 'h' }, { function = 'g', x = 1, name = \"h\" }]",
            "\"h\"",
            "already",
        ),
        ("[metadata]\nfunction = 'f'\nid = 1\nscope = 'task'\ncapture.a = 1", "scope", "either"),
        (
            "[metadata]\nfunction = 'f'\nid = 1\ncapture.a = 1\n[task]\nfunction = 'g'\nname = '{a}'",
            "{a}",
            "an `id`",
        ),
        ("[control]\nfunction = 'f'\naction = 'snapshot'", "'snapshot'", "not supported"),
        ("[[resolver]]\nfunction = 'f'", "resolver", "not supported"),
        ("include = 'pack:opengl'", "'pack:opengl'", "not supported"),
        ("include = 'absent.toml'", "'absent.toml'", "cannot read"),
        ("include = 'x/../test.toml'", "'x/../test.toml'", "include each other"),
    ] {
        assert_mistake(load(text), underlined, says);
    }
}

#[test]
fn input_past_the_limits_is_refused() {
    assert_mistake(load(&" ".repeat(limits::FILE_BYTES + 1)), "", "larger than 1 MiB");
    assert_mistake(load_files(&[("a", b"\x7fELF\0")]), "", "not UTF-8 text");
    assert_mistake(load_files(&[("a", b"domain = '\xb5'")]), "\u{fffd}", "not UTF-8");
    for when in ["(".repeat(500), "-".repeat(2000), "!".repeat(500) + "1", "1+".repeat(400) + "1"] {
        let mistakes = load(&format!("[task]\nfunction = 'f'\nwhen = '{when}'")).unwrap_err();
        assert!(mistakes.as_slice()[0].message().contains("at most"), "{mistakes}");
    }
    let mut endless = Loader::new(|_| Ok(b"include = 'link/a'".to_vec()));
    endless.add_file("a");
    assert_mistake(endless.finish(), "'link/a'", "at most 16 deep");
}

#[test]
fn terminal_escapes_do_not_get_through() {
    for text in ["\"\\u001b[2J\" = 1", "\x1b[2J", "x = 1 # \u{9b}2J", "[task]\nfunction = \"\\u001b[2J\""] {
        let rendered = load_files(&[("\x1b[2J", text.as_bytes())]).unwrap_err().render(false);
        assert!(!rendered.contains(|c: char| c.is_control() && c != '\n'), "{rendered:?}");
    }
}
