//! C types and signatures, whatever their source.
