//! What tracing costs, beside uftrace, Frida, a plain detour and two bare clock reads. Run by `bench/run`.

mod attaching;
mod call_cost;
mod detour;
mod options;
mod sampling;
mod table;
mod whole_run;
mod workload;

use std::fs;

use options::Options;

fn main() {
    let options = Options::from_arguments().unwrap_or_else(|problem| {
        eprintln!("{problem}\nusage: tests/bench/run [--no-peers] [--runs N] [--calls N] [FILTER...]");
        std::process::exit(2);
    });
    println!("{} calls, median of {} runs, on {}.", options.calls, options.runs, machine());
    call_cost::print(&options);
    whole_run::print(&options);
    sampling::print(&options);
    attaching::print(&options);
}

fn machine() -> String {
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let models: Vec<_> = processors.lines().filter_map(|line| line.strip_prefix("model name\t: ")).collect();
    format!("{} × {}", models.len(), models.first().unwrap_or(&"an unknown processor"))
}
