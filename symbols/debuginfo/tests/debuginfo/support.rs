//! Builds programs in a temporary folder.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use itt_debuginfo::{DebugInfo, Search};
use itt_types::{Function, Kind, Location, Member, Place, Type, TypeSource};

pub const RAX: Place = Place::General(0);
pub const RDX: Place = Place::General(1);
pub const RCX: Place = Place::General(2);
pub const RSI: Place = Place::General(4);
pub const RDI: Place = Place::General(5);
pub const XMM0: Place = Place::Vector(17);

pub struct Folder(tempfile::TempDir);

impl Folder {
    /// Holds a copy of `programs/`.
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for source in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/debuginfo/programs")).unwrap()
        {
            let source = source.unwrap();
            fs::copy(source.path(), folder.0.path().join(source.file_name())).unwrap();
        }
        folder
    }

    pub fn built_by(script: &str) -> Self {
        let folder = Self::new();
        folder.run(script);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn run(&self, script: &str) -> Vec<u8> {
        let output = Command::new("sh").args(["-ec", script]).current_dir(self.0.path()).output().unwrap();
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    /// Opens the file `app`.
    pub fn program(&self) -> Program {
        let info = DebugInfo::open(&self.path("app"), &Search::default()).unwrap().unwrap();
        let listing = String::from_utf8(self.run("nm -C --defined-only app")).unwrap();
        let symbol = |line: &str| (line[19..].to_owned(), u64::from_str_radix(&line[..16], 16).unwrap());
        Program { info, symbols: listing.lines().map(symbol).collect() }
    }
}

pub struct Program {
    pub info: DebugInfo,
    pub symbols: Vec<(String, u64)>,
}

impl Program {
    /// `name` may leave out parameters and a clone's suffix.
    pub fn address(&self, name: &str) -> u64 {
        let matches = |symbol: &str| {
            symbol.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(['(', '.', '[']))
        };
        self.symbols.iter().find(|(symbol, _)| matches(symbol)).unwrap_or_else(|| panic!("no {name}")).1
    }

    pub fn function(&self, name: &str) -> Function {
        self.info.at(self.address(name)).function().unwrap().unwrap()
    }

    pub fn locations(&self, name: &str) -> Vec<Location> {
        self.function(name).parameters.into_iter().map(|parameter| parameter.location).collect()
    }
}

pub fn pointee(ty: &Type) -> Type {
    let Kind::Pointer(pointer) = ty.kind() else { panic!("{ty} is no pointer") };
    pointer.pointee().unwrap()
}

pub fn member(ty: &Type, name: &str) -> Member {
    let Kind::Record(record) = ty.kind() else { panic!("{ty} is no record") };
    record.member(name).unwrap_or_else(|| panic!("{ty} has no {name}"))
}

/// xorshift64*, so that a seed means the same everywhere.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 >> 12;
        self.0 ^= self.0 << 25;
        self.0 ^= self.0 >> 27;
        (self.0.wrapping_mul(0x2545_f491_4f6c_dd1d) >> 32) as usize % bound
    }
}

/// `ITT_TEST_SEED` tries other cases.
pub fn seed() -> u64 {
    std::env::var("ITT_TEST_SEED").map_or(1, |seed| seed.parse().unwrap())
}
