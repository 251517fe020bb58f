//! Call-stack samples, and the rules that `suggest` drafts from them.

mod behaviour;
mod profile;
mod stacks;
mod suggest;

/// The words before the tool that choose each way of sampling.
const METHODS: [&[&str]; 2] = [&[], BY_PTRACE];
const BY_PTRACE: &[&str] = &["env", "ITT_INJECT_SAMPLE_BY_PTRACE=1"];
