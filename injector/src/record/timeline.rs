//! Turns the probes' clock into the system's.

use itt_abi::events::Record;
use itt_trace::Timestamp;

/// A reading of the clock that probes use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticks(pub u64);

/// Both clocks at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub ticks: Ticks,
    pub time: Timestamp,
}

/// Readings that are closer than this would give a poor rate.
const MIN_INTERVAL: u64 = 200_000;

/// Interpolates between the two latest readings, so nothing has to be calibrated first and the trace
/// follows the system clock's adjustments.
pub struct Timeline {
    from: Reading,
    to: Reading,
    /// Nanoseconds a tick, with as many bits of fraction as a record has of time.
    rate: i64,
}

impl Timeline {
    pub fn new(start: Reading) -> Self {
        Self { from: start, to: start, rate: 0 }
    }

    pub fn advance(&mut self, reading: Reading) {
        if reading.time.since(self.to.time).0 >= MIN_INTERVAL {
            self.from = self.to;
        }
        self.to = reading;
        let ticks = reading.ticks.0.saturating_sub(self.from.ticks.0).max(1);
        self.rate = ((u128::from(reading.time.since(self.from.time).0) << Record::TIME_BITS)
            / u128::from(ticks)) as i64;
    }

    /// Only the low bits count, as in a record. The moment must be within hours of the readings.
    #[inline]
    pub fn time(&self, ticks: Ticks) -> Timestamp {
        const UNUSED: u32 = 64 - Record::TIME_BITS;
        // The shift drops the bits that a record lacks, and leaves the result in a product's high half.
        let elapsed = (ticks.0.wrapping_sub(self.from.ticks.0) << UNUSED) as i64;
        Timestamp(self.from.time.0.wrapping_add(((i128::from(elapsed) * i128::from(self.rate)) >> 64) as u64))
    }
}
