//! The clock that probes read, and its relation to the system's.

use itt_trace::{Nanos, Timestamp};
use rustix::time::{ClockId, clock_gettime};

use crate::record::timeline::{Reading, Ticks};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    CycleCounter,
    /// A system call for each event.
    System,
}

impl Clock {
    /// The kernel offers the counter as a clock only while it is steady, and the same on every core.
    pub fn choose() -> Self {
        let offered =
            std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/available_clocksource");
        let trusted = match offered {
            Ok(names) => names.split_whitespace().any(|name| name == "tsc"),
            Err(_) => std::arch::x86_64::__cpuid(0x8000_0007).edx & (1 << 8) != 0,
        };
        if trusted && std::env::var_os("ITT_INJECT_SYSTEM_CLOCK").is_none() {
            Self::CycleCounter
        } else {
            Self::System
        }
    }

    pub fn ticks(self) -> Ticks {
        Ticks(match self {
            // SAFETY: neither instruction has an effect. The fence keeps later loads after the reading.
            Self::CycleCounter => unsafe {
                let ticks = std::arch::x86_64::_rdtsc();
                std::arch::x86_64::_mm_lfence();
                ticks
            },
            Self::System => boot_time().0,
        })
    }

    /// What a hook adds to a call, since its other work hides behind the readings. The best of a few tries.
    pub fn cost_of_two_readings(self) -> Nanos {
        const PAIRS: u64 = 64;
        let attempt = |_| {
            let start = boot_time();
            (0..2 * PAIRS).for_each(|_| self.read_as_a_probe_does());
            boot_time().since(start).0 / PAIRS
        };
        Nanos((0..4).map(attempt).min().unwrap_or(0))
    }

    fn read_as_a_probe_does(self) {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the instruction has no effect, and the system call writes only to `time`.
        std::hint::black_box(unsafe {
            match self {
                Self::CycleCounter => std::arch::x86_64::_rdtsc(),
                Self::System => {
                    libc::syscall(libc::SYS_clock_gettime, libc::CLOCK_BOOTTIME, &raw mut time) as u64
                }
            }
        });
    }

    /// Both clocks at one moment: the best of a few tries, since one may be interrupted.
    pub fn read(self) -> Reading {
        let attempt = || {
            let (before, time, after) = (self.ticks(), boot_time(), self.ticks());
            let spread = after.0.wrapping_sub(before.0);
            (spread, Reading { ticks: Ticks(before.0 + spread / 2), time })
        };
        [attempt(), attempt()]
            .into_iter()
            .fold(attempt(), |best, next| if next.0 < best.0 { next } else { best })
            .1
    }
}

pub fn boot_time() -> Timestamp {
    let now = clock_gettime(ClockId::Boottime);
    Timestamp(now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64)
}
