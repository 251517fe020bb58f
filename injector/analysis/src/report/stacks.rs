//! The parts of a report that are about call stacks.

use serde::Serialize;

/// Where the time of some frames went, or that of the whole run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Breakdown {
    /// What it covers, in words.
    pub title: String,
    /// The number of frames that are summed here.
    pub frames: u64,
    pub tasks: CallTree,
    pub samples: CallTree,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CallTree {
    pub total_ns: u64,
    /// By falling self time.
    pub functions: Vec<Spent>,
    /// Each is followed by those under it. The smallest are left out.
    pub stacks: Vec<Branch>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Spent {
    pub name: String,
    pub total_ns: u64,
    pub self_ns: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Branch {
    pub depth: usize,
    #[serde(flatten)]
    pub spent: Spent,
}
