//! The values that expressions have.

use crate::machine::*;
use crate::{assert_mistake, bind};

const TYPES: &str = "
    enum Mode { OFF, ADD = 5, DOWN = -1 };
    struct Pixel { int x, y; };
    struct Mixed { float a, b; short c; unsigned char d[2]; };
    struct Large { long n[3]; char tag[8]; };
    struct Flags { unsigned low : 3; int wide : 18; };
    struct __attribute__((packed)) Odd { unsigned char first : 4; unsigned long all : 64; };
    struct Node { struct Node *next; struct Pixel at; char name[4]; enum Mode mode; };
    typedef unsigned char byte;";

/// A rule with one capture, which is an expression or else TOML.
pub fn rule(signature: &str, capture: &str) -> String {
    let is_toml = capture.starts_with(['{', '[']);
    let capture = if is_toml { capture.to_owned() } else { format!("'''{capture} '''") };
    let signature = if signature.is_empty() { String::new() } else { format!("signature = '{signature}'") };
    format!("types = '''{TYPES}'''\n[task]\nfunction = 'f'\n{signature}\ncapture.value = {capture}")
}

#[track_caller]
fn check_call(signature: &str, entry: &Machine, exit: &Machine, cases: &[(&str, &str)]) {
    for (capture, expected) in cases {
        let bound = bind(&rule(signature, capture)).unwrap_or_else(|mistakes| panic!("{mistakes}"));
        assert_eq!(entry.call(&bound, exit.clone()), [*expected], "{capture}");
    }
}

#[track_caller]
fn check(signature: &str, entry: &Machine, cases: &[(&str, &str)]) {
    check_call(signature, entry, &Machine::default(), cases);
}

#[test]
fn arithmetic_is_that_of_c() {
    let entry =
        Machine::default().register(RDI, 0x1234_ffff_fff9).register(RSI, 0x99_0000_0002).register(RDX, 0x1ff);
    let cases = [
        ("1 + 2 * 3 << 1 | 1", "15"),
        ("10 - 3 - 2", "5"),
        ("i / 2", "-3"),
        ("i % 4", "-3"),
        ("i >> 1", "-4"),
        ("i / u", "2147483644"),
        ("i < u", "0"),
        ("i < (long)u", "1"),
        ("u - 3", "4294967295"),
        ("c + 1", "256"),
        ("~c", "-256"),
        ("(byte)i", "249"),
        ("(byte)-1", "255"),
        ("(u) - 1", "1"),
        ("(u) * 2", "4"),
        ("(signed char)c", "-1"),
        ("(unsigned long)i", "18446744073709551609"),
        ("0xffffffff + 1", "0"),
        ("4294967295 + 1", "4294967296"),
        ("010 + 0b11 + 'a'", "108"),
        ("i / 2.0", "-3.5"),
        ("(int)-2.9", "-2"),
        ("0.1f + 1e-1f", "0.2"),
        ("(double)18446744073709551615u > 0", "1"),
        ("0.0 / 0 != 0.0 / 0", "1"),
        ("!i + !!i + !0.0", "2"),
        ("i >= 0 ? 1 : u ? 2.5 : 3", "2.5"),
        ("i / (u - 2)", "<unreadable>"),
        ("u == 2 || 1 / 0", "1"),
        ("u != 2 && 1 / 0", "0"),
        ("tid", "77"),
        ("['i', 'u']", "[-7, 2]"),
    ];
    check("void f(int i, unsigned u, unsigned char c)", &entry, &cases);
}

#[test]
fn pointers_lead_to_fields_and_elements() {
    let entry = (Machine::default().register(RDI, 0x100))
        .words(0x100, &[0x200, 4 << 32 | 3, 5 << 32 | u64::from(u32::from_le_bytes(*b"abcd"))])
        .words(0x200, &[0, 9]);
    let cases = [
        ("n->at.y", "4"),
        ("(*n).next->at.x", "9"),
        ("n[0].name", "abcd"),
        ("n->name[n->at.x]", "100"),
        ("*(&n->at.x + 1)", "4"),
        ("&n->at.y - &n->at.x", "1"),
        ("n + 1", "0x118"),
        ("((struct Pixel *)(arg0 + 8))->y", "4"),
        ("n->next->next->at.x", "<unreadable>"),
        ("n->next->next && n->next->next->at.x", "0"),
        ("n->next->next == NULL", "1"),
        ("n->mode == ADD && OFF != n->mode && n->mode == \"ADD\"", "1"),
        ("{ value = '&n->at.x', count = 2 }", "[3, 4]"),
        ("{ value = '&n->at.x', count = '-1' }", "[]"),
        ("{ value = 'arg0 + 8', type = 'u16', count = 9, max = 3 }", "[3, 0, 4]"),
        ("{ value = 'n->at', type = 'bytes' }", "[3, 0, 0, 0, 4, 0, 0, 0]"),
        ("{ value = '(void *)n', count = 2 }", "[0, 2]"),
    ];
    check("void f(struct Node *n)", &entry, &cases);
}

#[test]
fn bit_fields_read_no_byte_beyond_their_own() {
    let flags = (-70_000_i32 as u32 & 0x3ffff) << 3 | 6;
    let odd = (0xfedc_ba98_7654_3210_u128 << 4 | 9).to_le_bytes();
    let entry = (Machine::default().register(RDI, 0x100).register(RSI, 0x200))
        .register(RDX, 0xffff_ffff_ffe0_0000 | u64::from(flags))
        .memory(0x100, &flags.to_le_bytes()[..3])
        .memory(0x200, &odd[..9]);
    let cases = [
        ("['p->low', 'p->wide', 'v.low', 'v.wide']", "[6, -70000, 6, -70000]"),
        ("p->low - 7", "-1"),
        ("odd->all", "18364758544493064720"),
    ];
    check("void f(struct Flags *p, struct Odd *odd, struct Flags v)", &entry, &cases);
}

#[test]
fn structs_by_value_are_read_from_their_pieces() {
    let floats = u64::from(2.5_f32.to_bits()) << 32 | u64::from(1.5_f32.to_bits());
    let entry = (Machine::default().register(XMM0, floats).register(RDI, 0xaaaa_aaaa_0807_fffe))
        .words(STACK + 8, &[10, 20, 30, u64::from_le_bytes(*b"tag\0....")]);
    let cases = [
        ("['m.a', 'm.b']", "[1.5, 2.5]"),
        ("m.c", "-2"),
        ("m.d", "[7, 8]"),
        ("l.n[m.d[0] - 5]", "30"),
        ("l.tag", "tag"),
        ("{ value = 'l.n', at = 'exit' }", "[10, 20, 30]"),
        ("{ value = 'm.b + m.d[1]', at = 'exit' }", "10.5"),
    ];
    check("void f(struct Mixed m, struct Large l)", &entry, &cases);
}

#[test]
fn at_exit_parameters_are_old_and_memory_is_new() {
    let entry = Machine::default().register(RDI, 0x100).register(RSI, 4).words(0x100, &[1]);
    let exit = Machine::default().register(RAX, 0x5_ffff_ffff).words(0x100, &[2]);
    let cases = [
        ("*out", "1"),
        ("{ value = '*out', at = 'exit' }", "2"),
        ("retval * n + *out", "-2"),
        ("duration / 1000.0", "1.5"),
    ];
    check_call("int f(long *out, int n)", &entry, &exit, &cases);

    let exit = Machine::default().register(RAX, 0x300).words(0x300, &[7, 8, 9]);
    check_call("struct Large f(int n)", &entry, &exit, &[("retval.n[2] + n", "13")]);
}

#[test]
fn untyped_names_follow_the_calling_convention() {
    let entry = (Machine::default().register(RCX, 0x7_ffff_ff00).words(STACK + 8, &[60, 70]))
        .register(XMM0, 0.25_f64.to_bits())
        .register(XMM0 + 1, 0xffff_0000_0000 | u64::from(1.5_f32.to_bits()));
    let exit = Machine::default().register(RAX, u64::MAX).register(XMM0, 8.0_f64.to_bits());
    let cases = [
        ("(int)arg3", "-256"),
        ("(bool)arg3", "0"),
        ("arg6", "60"),
        ("arg7 + retval", "69"),
        ("farg0 * fretval", "2.0"),
        ("(float)farg1", "1.5"),
        ("{ value = 'farg1', type = 'float' }", "1.5"),
        ("retval < 0", "1"),
    ];
    check_call("", &entry, &exit, &cases);
}

#[test]
fn strings_are_read_and_compared_as_text() {
    let entry = (Machine::default().register(RDI, 0x100).register(RSI, 0x200))
        .register(RDX, 2)
        .register(RCX, 0x101)
        .register(8, 0x300)
        .memory(0x100, b"hello\0")
        .words(0x200, &[0x100, 4])
        .words(0x300, &[0x3bc << 32 | 0x35, 0]);
    let cases = [
        ("c", "hello"),
        ("s", "hell"),
        ("view", "el"),
        ("wide", "5μ"),
        ("{ value = 'c', count = 3 }", "hel"),
        ("{ value = 'c', count = -1 }", "hello"),
        ("{ value = 'arg0', type = 'string', max = 2 }", "he"),
        ("{ value = 'c', type = 'pointer' }", "0x100"),
        ("{ value = 'view', type = 'bytes' }", "[101, 108]"),
        ("c == \"hello\" && s == 'hell' && arg0 == 'h\\x65llo'", "1"),
        ("s < c && view != 'e' && c + 4 == 'o' && *c == 'h' && c != 0", "1"),
    ];
    check(
        "void f(const char *c, const std::string &s, std::string_view view, wchar_t *wide)",
        &entry,
        &cases,
    );
}

#[test]
fn type_errors_point_at_the_cause() {
    let signature =
        "void f(struct Node *node, double ratio, struct Mixed m, struct Hidden *h, long double big)";
    for (capture, underlined, says) in [
        ("nod->at", "nod", "did you mean `node`"),
        ("node->nmae", "nmae", "did you mean `name`"),
        ("node->mode == AD", "AD", "did you mean `ADD`"),
        ("node->at", "node->at", "the choices are `x`, `y`"),
        ("h->x", "x", "define it in `types`"),
        ("*arg0", "arg0", "cast it"),
        ("arg0 < 0", "arg0", "never negative"),
        ("arg32", "arg32", "end at `arg31`"),
        ("ratio % 2", "ratio", "not a whole number"),
        ("ratio == 'abc'", "ratio", "not a pointer"),
        ("retval", "retval", "returns nothing"),
        ("&ratio", "ratio", "passed in registers"),
        ("m.d[2]", "m.d", "no element 2"),
        ("big", "big", "bytes"),
        ("(struct Pixel)arg0", "struct Pixel", "a number or a pointer"),
        ("{ value = '&node->at.x', type = 'u64', count = 2 }", "&node->at.x", "holds s32"),
        ("{ value = 'arg0', type = 'bytes' }", "arg0", "need a `count`"),
        ("{ value = 'ratio', names = { 1 = 'one' } }", "ratio", "`names`"),
    ] {
        assert_mistake(bind(&rule(signature, capture)), underlined, says);
    }
}
