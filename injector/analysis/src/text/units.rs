//! Numbers as people read them.

use std::fmt;

use crate::Intervals;

/// Displays nanoseconds to three digits, in a fitting unit.
#[derive(Clone, Copy, Debug)]
pub struct Duration(pub u64);

impl fmt::Display for Duration {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (value, unit) = match self.0 {
            ..1000 => return write!(out, "{} ns", self.0),
            1000..999_500 => (self.0 as f64 / 1e3, "µs"),
            999_500..999_500_000 => (self.0 as f64 / 1e6, "ms"),
            _ => (self.0 as f64 / 1e9, "s"),
        };
        let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
        write!(out, "{value:.decimals$} {unit}")
    }
}

/// Displays a number with commas between its thousands.
#[derive(Clone, Copy, Debug)]
pub struct Grouped(pub u64);

impl fmt::Display for Grouped {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0 / 1000 {
            0 => write!(out, "{}", self.0),
            thousands => write!(out, "{},{:03}", Grouped(thousands), self.0 % 1000),
        }
    }
}

/// Displays a number of things, given the singular.
pub struct Counted(pub u64, pub &'static str);

impl fmt::Display for Counted {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let plural = match *self {
            Counted(1, _) => "",
            Counted(_, noun) if noun.ends_with('s') => "es",
            _ => "s",
        };
        write!(out, "{} {}{plural}", Grouped(self.0), self.1)
    }
}

/// Displays a part of a whole.
pub struct Percent(pub u64, pub u64);

impl fmt::Display for Percent {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match 100.0 * self.0 as f64 / self.1.max(1) as f64 {
            percent if percent > 0.0 && percent < 0.05 => out.write_str("<0.1%"),
            percent => write!(out, "{percent:.0$}%", usize::from(percent < 9.95)),
        }
    }
}

impl fmt::Display for Intervals {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.count {
            1 => write!(out, "once, for {}", Duration(self.total_ns)),
            count => write!(out, "{} times, for {} in all", Grouped(count), Duration(self.total_ns)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_round_into_the_next_unit() {
        let shown = [0, 999, 1000, 9996, 99_960, 999_600, 16_666_667, 3_600_000_000_000]
            .map(|ns| Duration(ns).to_string());
        assert_eq!(shown, ["0 ns", "999 ns", "1.00 µs", "10.0 µs", "100 µs", "1.00 ms", "16.7 ms", "3600 s"]);
    }

    #[test]
    fn counts_are_grouped_and_agree_with_their_noun() {
        let shown = [Counted(1, "call"), Counted(1_002_030, "call"), Counted(0, "process")]
            .map(|count| count.to_string());
        assert_eq!(shown, ["1 call", "1,002,030 calls", "0 processes"]);
    }
}
