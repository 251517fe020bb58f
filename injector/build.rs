//! Builds the payload that the injector embeds.
//!
//! It calls rustc directly, so that no profile or RUSTFLAGS can change the payload: `-C target-cpu=native`,
//! for one, would let it touch vector registers that the probes do not save.

use std::env;
use std::error::Error;
use std::path::Path;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    let out = env::var("OUT_DIR")?;
    let payload = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../payload");
    let compile = |name: &str, folder: &str, arguments: &[&str]| -> Result<(), Box<dyn Error>> {
        let source = payload.join(folder);
        println!("cargo::rerun-if-changed={}", source.display());
        let status = Command::new(env::var("RUSTC")?)
            .args(["--edition=2024", "--crate-name", name, "--target", &env::var("TARGET")?])
            .args(["-Copt-level=2", "-Cpanic=abort", "-Ccodegen-units=1", "-Cforce-unwind-tables=yes"])
            .args(["--out-dir", &out, "-L", &out])
            .args(arguments)
            .arg(source.join("lib.rs"))
            .status()?;
        if status.success() { Ok(()) } else { Err(format!("rustc failed on {name}").into()) }
    };
    compile("itt_abi", "abi/src", &["--crate-type=rlib"])?;
    compile(
        "itt_payload",
        "src",
        &[
            "--crate-type=cdylib",
            "--cfg=payload_image",
            "--extern=itt_abi",
            "-Cstrip=debuginfo",
            "-Clink-arg=-nostdlib",
            "-Clink-arg=-Wl,--no-undefined,--build-id,--entry=itt_command,-soname,libitt_inject_payload.so",
        ],
    )
}
