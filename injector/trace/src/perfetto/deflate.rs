use std::io::Write;
pub fn compress(packets: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(packets).and_then(|()| encoder.finish()).expect("writing to a Vec cannot fail")
}
