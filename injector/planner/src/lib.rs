//! Decides where probes go and generates their code.
