//! What to measure, and how often.

pub struct Options {
    pub runs: usize,
    pub calls: usize,
    peers: bool,
    filters: Vec<String>,
}

impl Options {
    pub fn from_arguments() -> Result<Options, String> {
        let mut options = Options { runs: 5, calls: 10_000_000, peers: true, filters: Vec::new() };
        let mut arguments = std::env::args().skip(1);
        while let Some(argument) = arguments.next() {
            let mut number = || {
                let value = arguments.next().and_then(|text| text.parse().ok());
                value.filter(|&value: &usize| value > 0).ok_or(format!("{argument} needs a positive number"))
            };
            match argument.as_str() {
                "--runs" => options.runs = number()?,
                // Two threads share the calls, and one row records every thousandth.
                "--calls" => options.calls = number()?.next_multiple_of(1000),
                "--no-peers" => options.peers = false,
                // Cargo passes this to every benchmark.
                "--bench" => {}
                unknown if unknown.starts_with('-') => return Err(format!("unknown option {unknown}")),
                _ => options.filters.push(argument.to_lowercase()),
            }
        }
        Ok(options)
    }

    pub fn selects(&self, row: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| row.to_lowercase().contains(filter))
    }

    pub fn median(&self, mut measure: impl FnMut() -> f64) -> f64 {
        let mut values: Vec<_> = (0..self.runs).map(|_| measure()).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    }

    pub fn peer_median(&self, measure: impl FnMut() -> f64) -> Option<f64> {
        self.peers.then(|| self.median(measure))
    }
}
