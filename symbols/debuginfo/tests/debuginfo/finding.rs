//! Separate debug files, MiniDebugInfo and debuginfod.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use itt_debuginfo::{DebugInfo, Debuginfod, Error, Search, mini_debug_info, separate_debug_file};
use itt_types::{Location, TypeSource};

use crate::support::{Folder, RDI};

/// Leaves a stripped `app`, its debug file `kept`, and `other` from another build.
fn stripped(build_id: &str) -> Folder {
    Folder::built_by(&format!(
        "gcc -g -Wl,--build-id={build_id} draw.c main.c -o app; objcopy --only-keep-debug app kept; strip app
         gcc -g -O1 -Wl,--build-id=sha1 draw.c main.c -o other"
    ))
}

fn finds(folder: &Folder, search: &Search) -> Result<bool, Error> {
    let path = folder.path("app");
    let Some(found) = separate_debug_file(&path, &fs::read(&path).unwrap(), search)? else {
        return Ok(false);
    };
    assert!(*found == *fs::read(folder.path("kept")).unwrap());
    Ok(DebugInfo::open(&path, search)?.is_some())
}

#[test]
fn by_build_id() {
    let folder = stripped("0xabcdef01");
    let search = Search { directories: vec![folder.path("debug")], debuginfod: None };
    assert!(DebugInfo::open(&folder.path("app"), &search).unwrap().is_none());
    for (file, expected) in [("other", false), ("kept", true)] {
        folder.run(&format!("mkdir -p debug/.build-id/ab; cp {file} debug/.build-id/ab/cdef01.debug"));
        assert_eq!(finds(&folder, &search), Ok(expected));
    }
}

#[test]
fn by_debug_link() {
    for build_id in ["none", "sha1"] {
        let folder = stripped(build_id);
        folder.run("mkdir .debug; cp kept .debug/app; objcopy --add-gnu-debuglink=.debug/app app");
        assert_eq!(finds(&folder, &Search::default()), Ok(true));
        for replace in ["cp other .debug/app", "rm .debug/app; mkfifo .debug/app"] {
            folder.run(replace);
            assert_eq!(finds(&folder, &Search::default()), Ok(false));
        }
    }
}

#[test]
fn mini_debug_info_is_unpacked() {
    let folder = stripped("sha1");
    let read = || mini_debug_info(&fs::read(folder.path("app")).unwrap());
    assert_eq!(read(), Ok(None));
    folder.run("xz -k kept; objcopy --add-section .gnu_debugdata=kept.xz app");
    assert_eq!(read(), Ok(fs::read(folder.path("kept")).ok()));
    folder.run("head -c 100 kept.xz > cut; objcopy --update-section .gnu_debugdata=cut app");
    assert!(matches!(read(), Err(Error::Compression(_))));
}

/// Answers one request on the loopback interface, and returns its first line.
fn serve(status: &'static str, body: Vec<u8>) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n", body.len());
        stream.write_all(&[head.into_bytes(), body].concat()).unwrap();
        request[0].clone()
    });
    (url, server)
}

fn asking(folder: &Folder, urls: Vec<String>) -> Search {
    let debuginfod = Debuginfod { urls, cache: folder.path("cache"), timeout: Duration::from_secs(20) };
    Search { directories: Vec::new(), debuginfod: Some(debuginfod) }
}

#[test]
fn debuginfod_fills_the_cache() {
    let folder = stripped("0xabcdef01");
    let (without, first) = serve("404 Not Found", Vec::new());
    let (with, second) = serve("200 OK", fs::read(folder.path("kept")).unwrap());
    let search = asking(&folder, vec![without, with]);
    assert_eq!(finds(&folder, &search.clone().offline()), Ok(false));
    assert_eq!(finds(&folder, &search), Ok(true));
    for server in [first, second] {
        assert_eq!(server.join().unwrap(), "GET /buildid/abcdef01/debuginfo HTTP/1.1");
    }
    assert!(folder.path("cache/abcdef01/debuginfo").is_file());
    assert_eq!(finds(&folder, &search.offline()), Ok(true));
}

#[test]
fn debuginfod_remembers_a_miss_but_not_a_failure() {
    let folder = stripped("0xabcdef01");
    let ask = |status, body| finds(&folder, &asking(&folder, vec![serve(status, body).0]));
    assert!(matches!(ask("500 Oops", Vec::new()), Err(Error::Download { .. })));
    assert!(matches!(ask("200 OK", fs::read(folder.path("other")).unwrap()), Err(Error::Download { .. })));
    assert_eq!(ask("404 Not Found", Vec::new()), Ok(false));
    assert_eq!(ask("200 OK", fs::read(folder.path("kept")).unwrap()), Ok(false));
}

#[test]
fn the_system_c_library() {
    let path = std::path::Path::new("/lib/x86_64-linux-gnu/libc.so.6");
    let info =
        DebugInfo::open(path, &Search::from_environment().offline()).unwrap().expect("install libc6-dbg");
    let bytes = fs::read(path).unwrap();
    let elf = goblin::elf::Elf::parse(&bytes).unwrap();
    let (mut described, mut exported) = (0, 0);
    for symbol in elf.dynsyms.iter().filter(|symbol| symbol.is_function() && symbol.st_value != 0) {
        let function = info.at(symbol.st_value).function().unwrap();
        exported += 1;
        described += usize::from(function.is_some());
        if &elf.dynstrtab[symbol.st_name] == "malloc" {
            let malloc = function.unwrap();
            assert_eq!(
                malloc.parameters[0].ty.declare(malloc.parameters[0].name.as_ref().unwrap()),
                "size_t bytes"
            );
            assert_eq!(malloc.parameters[0].location, Location::whole(RDI, 8));
        }
    }
    assert!(described * 10 > exported * 8, "only {described} of {exported} functions are described");
}
