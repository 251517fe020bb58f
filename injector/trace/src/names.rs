//! The names that both formats show for what the user did not name.

pub const ENDED: &str = "ended";
pub const SLOW: &str = "slow";
pub const FRAME: &str = "frame";
pub const FRAME_TYPE: &str = "frame_type";

pub const STALL: &str = "Waiting for itt-inject";
pub const PAUSED: &str = "Recording paused";
pub const BLOCKED: &str = "(blocked)";
/// The category of stalls.
pub const OWN_DOMAIN: &str = "itt-inject";

pub fn frame_time(frame_name: &str) -> String {
    format!("{frame_name} frame time")
}
