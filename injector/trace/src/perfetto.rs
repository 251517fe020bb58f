//! Perfetto's protobuf format: a header packet, then packets that each hold a deflated block of packets.

mod annotations;
mod blocks;
mod decoder;
mod deflate;
mod encoder;
mod fields;
mod heights;
mod lanes;
mod pipeline;
mod samples;
mod sequence;
mod tracks;
mod wire;

pub(crate) use decoder::read;
pub(crate) use encoder::Encoder;
