//! The code that runs inside the traced program.
