//! Which functions a module has, and where they lie.
