use std::io::{Read, Write};
use std::process::Command;
use std::{env, fs};

use itt_trace::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::round_trip::{Step, play, step};
use crate::support::*;

fn trace_with_flushes(format: Format, steps: &[Step]) -> Vec<u8> {
    let file = write(format, |writer| {
        for steps in steps.chunks(5) {
            play(steps, writer);
            writer.flush();
        }
    });
    fs::read(file).unwrap()
}

/// A field with the given tag, whose length takes three bytes.
fn field(tag: &[u8], contents: &[u8]) -> Vec<u8> {
    let size = contents.len();
    [tag, &[size as u8 | 0x80, (size >> 7) as u8 | 0x80, (size >> 14) as u8], contents].concat()
}

/// Splits the first field off, and returns its contents and what follows.
fn split_field(bytes: &[u8], tag_size: usize) -> (&[u8], &[u8]) {
    let length_size = 1 + bytes[tag_size..].iter().take_while(|&&byte| byte >= 0x80).count();
    let (length, rest) = bytes[tag_size..].split_at(length_size);
    rest.split_at(length.iter().rfold(0, |size, &byte| size << 7 | usize::from(byte & 0x7f)))
}

/// Changes a Perfetto trace's packets beneath the compression, where the checksum does not guard them.
fn with_packets_changed(trace: &[u8], change: impl FnOnce(&mut [u8])) -> Vec<u8> {
    let (header, mut rest) = split_field(trace, 1);
    let mut packets = Vec::new();
    while !rest.is_empty() {
        let block;
        (block, rest) = split_field(rest, 1);
        flate2::read::ZlibDecoder::new(split_field(block, 2).0).read_to_end(&mut packets).unwrap();
    }
    change(&mut packets);
    let mut deflater = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    deflater.write_all(&packets).unwrap();
    [field(&[0x0a], header), field(&[0x0a], &field(&[0x92, 0x03], &deflater.finish().unwrap()))].concat()
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_cut_trace_gives_its_start(steps in vec(step(), 0..40), format in select(&FORMATS), cut: Index) {
        let trace = trace_with_flushes(format, &steps);
        let (all, _) = Log::of(&trace).unwrap();
        // JSON's closing brackets come after the footer.
        let kept = cut.index(trace.len() - 3);
        match Log::of(&trace[..kept]) {
            Ok((calls, completeness)) => prop_assert!(all.starts_with(&calls) && completeness == Completeness::CutShort),
            Err(error) => prop_assert!(matches!(error, Error::Empty | Error::Foreign) && kept < 110, "{error}"),
        }
    }

    #[test]
    fn a_changed_byte_never_gives_a_wrong_event(steps in vec(step(), 0..40), position: Index, byte: u8) {
        let mut trace = trace_with_flushes(Format::Perfetto, &steps);
        let (all, _) = Log::of(&trace).unwrap();
        *position.get_mut(&mut trace) = byte;
        if let Ok((calls, completeness)) = Log::of(&trace) {
            prop_assert!(all.starts_with(&calls));
            prop_assert!(completeness == Completeness::CutShort || calls == all);
        }
    }

    #[test]
    fn damaged_events_are_read_or_refused(
        steps in vec(step(), 20..60),
        format in select(&FORMATS),
        changes in vec(any::<(Index, u8)>(), 1..4),
    ) {
        let change = |bytes: &mut [u8]| changes.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes[120..]) = *byte);
        let mut trace = trace_with_flushes(format, &steps);
        match format {
            Format::Perfetto => trace = with_packets_changed(&trace, change),
            Format::ChromeJson => change(&mut trace),
        }
        let result = Log::of(&trace);
        prop_assert!(matches!(result, Ok(_) | Err(Error::Damaged { .. })), "{result:?}");
    }
}

#[test]
fn other_files_are_foreign() {
    let others: [&[u8]; 5] =
        [b"\x7fELF\x02\x01", b"{\"traceEvents\":[]}\n", b"\x0a\x02\x40\x01", b"\n\ntext", &[0xff; 64]];
    for bytes in others {
        assert!(matches!(Log::of(bytes), Err(Error::Foreign)), "{bytes:?}");
    }
    assert!(matches!(Log::of(b""), Err(Error::Empty)));
}

#[test]
fn a_newer_format_is_named() {
    for (format, version) in [(Format::Perfetto, 1), (Format::ChromeJson, b'1')] {
        let mut trace = fs::read(write(format, |_| {})).unwrap();
        *trace.iter_mut().find(|byte| **byte == version).unwrap() += 1;
        assert!(matches!(Log::of(&trace), Err(Error::Newer(2))), "{format:?}");
    }
}

#[test]
fn a_label_out_of_order_is_damage() {
    for format in FORMATS {
        let trace = fs::read(write(format, |writer| writer.label(Label(u32::MAX), "far", "away"))).unwrap();
        assert!(matches!(Log::of(&trace), Err(Error::Damaged { damage: Damage::NotIntroduced, .. })));
    }
}

/// Runs itself again under a limit on file size, which fails a write part-way as a full disk does.
#[cfg(unix)]
#[test]
fn a_full_disk_leaves_whole_blocks() {
    const LIMIT_BYTES: u64 = 1024 * 512;
    if env::var_os("FILE_SIZE_IS_LIMITED").is_none() {
        let script = "trap '' XFSZ; ulimit -f 1024; FILE_SIZE_IS_LIMITED=1 exec \"$0\" a_full_disk";
        let run = Command::new("sh").args(["-c", script]).arg(env::current_exe().unwrap()).output().unwrap();
        return assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stdout));
    }
    for format in FORMATS {
        let (file, mut writer) = start(format);
        (0..1_000_000).for_each(|call| writer.task(&task(INNER, call * 500, call * 500 + call % 499)));
        assert!(writer.failed());
        assert!(matches!(writer.finish(), Err(Error::Io(_))));
        let trace = fs::read(file).unwrap();
        let (calls, completeness) = Log::of(&trace).unwrap();
        assert!(calls.len() > 1000 && completeness == Completeness::CutShort);
        assert!(!(trace.len() as u64).is_multiple_of(LIMIT_BYTES), "part of a block was left");
    }
}
