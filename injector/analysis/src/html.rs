//! A report as one page that needs no network. The script in `html/` draws it from embedded JSON.

use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Serialize;
use serde_json::ser::{CompactFormatter, Formatter};

use crate::study::{Exhibit, study};
use crate::text::headline;
use crate::{Breakdown, Error, ExplainedFrame, Options, Report, Source};

const HEAD: &str = include_str!("html/head.html");
const STYLE: &str = include_str!("html/page.css");
/// They share one scope, and the last starts the page.
const SCRIPTS: [&str; 6] = [
    include_str!("html/elements.js"),
    include_str!("html/table.js"),
    include_str!("html/flames.js"),
    include_str!("html/charts.js"),
    include_str!("html/frames.js"),
    include_str!("html/page.js"),
];

/// `html/data.js` describes its JSON.
#[derive(Serialize)]
pub struct Page {
    pub report: Report,
    headline: String,
    /// One for each of the report's `frames`.
    timelines: Vec<Timeline>,
}

/// Arrays with an element for each frame are packed in Base64, so that a million of them load at once.
#[derive(Serialize)]
struct Timeline {
    /// Little-endian 32-bit floats.
    durations: String,
    /// Bytes: 0 slow, 1 good, 2 fast.
    types: String,
    first_number: u64,
    /// Little-endian 64-bit floats, unless the numbers are consecutive.
    numbers: Option<String>,
    stride: u64,
    explained: Vec<(ExplainedFrame, Breakdown)>,
    by_type: Vec<(&'static str, Breakdown)>,
}

impl Page {
    pub fn new(source: &(impl Source + ?Sized), options: &Options) -> Result<Page, Error> {
        let (report, exhibits) = study(source, options, true)?;
        Ok(Page {
            headline: headline(&report),
            report,
            timelines: exhibits.into_iter().map(Timeline::new).collect(),
        })
    }

    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        write!(
            out,
            "{HEAD}<style>\n{STYLE}</style>\n<body>\n<script id=\"data\" type=\"application/json\">"
        )?;
        self.serialize(&mut serde_json::Serializer::with_formatter(&mut out, InScript))?;
        write!(out, "</script>\n<script>\n'use strict';\n{}</script>\n</body>\n</html>\n", SCRIPTS.concat())?;
        out.flush()
    }
}

impl Timeline {
    fn new(Exhibit { frames, stride, explained, types }: Exhibit) -> Timeline {
        let pack = |bytes: &mut dyn Iterator<Item = u8>| BASE64.encode(Vec::from_iter(bytes));
        let has_gaps = frames.windows(2).any(|pair| pair[1].number - pair[0].number != 1);
        Timeline {
            durations: pack(&mut frames.iter().flat_map(|frame| (frame.duration().0 as f32).to_le_bytes())),
            types: pack(&mut frames.iter().map(|frame| frame.frame_type as u8)),
            first_number: frames.first().map_or(0, |frame| frame.number),
            numbers: has_gaps
                .then(|| pack(&mut frames.iter().flat_map(|frame| (frame.number as f64).to_le_bytes()))),
            stride,
            explained,
            by_type: types
                .into_iter()
                .map(|(frame_type, breakdown)| (frame_type.name(), breakdown))
                .collect(),
        }
    }
}

/// JSON that cannot end its `<script>` element, and whose large integers JavaScript does not round.
struct InScript;

impl Formatter for InScript {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        out.write_all(text.replace('<', "\\u003c").as_bytes())
    }

    fn write_i128<W: Write + ?Sized>(&mut self, out: &mut W, value: i128) -> io::Result<()> {
        if value.unsigned_abs() >> f64::MANTISSA_DIGITS == 0 {
            CompactFormatter.write_i128(out, value)
        } else {
            write!(out, "\"{value}\"")
        }
    }

    fn write_i64<W: Write + ?Sized>(&mut self, out: &mut W, value: i64) -> io::Result<()> {
        self.write_i128(out, value.into())
    }

    fn write_u64<W: Write + ?Sized>(&mut self, out: &mut W, value: u64) -> io::Result<()> {
        self.write_i128(out, value.into())
    }
}
