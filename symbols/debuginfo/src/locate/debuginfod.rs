//! A debuginfod client that shares its cache with gdb and elfutils.
//!
//! Downloads run `curl`, which brings the system's certificates and proxies, and spares the tool a TLS stack.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use super::{Found, hex, open_with_id};
use crate::error::{Error, Result};

/// An empty file in the cache records that no server had the id. This is how long elfutils believes one.
const MISS_LIFETIME: Duration = Duration::from_secs(600);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(90);
/// curl's exit status when a `file:` URL names nothing.
const CURL_NO_SUCH_FILE: i32 = 37;

#[derive(Clone, Debug)]
pub struct Debuginfod {
    /// Asked in order. With none, only the cache is read.
    pub urls: Vec<String>,
    pub cache: PathBuf,
    /// How long a server may stay silent.
    pub timeout: Duration,
}

impl Debuginfod {
    pub(super) fn from_environment() -> Option<Self> {
        let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let user_cache = || folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")));
        let cache =
            folder("DEBUGINFOD_CACHE_PATH").or_else(|| Some(user_cache()?.join("debuginfod_client")))?;
        let urls = env::var("DEBUGINFOD_URLS").unwrap_or_default();
        // The list may also hold settings, such as `ima:enforcing`.
        let urls = urls.split_whitespace().filter(|url| url.contains("://")).map(str::to_owned).collect();
        let seconds = env::var("DEBUGINFOD_TIMEOUT").ok().and_then(|text| text.parse().ok());
        Some(Self { urls, cache, timeout: seconds.map_or(DEFAULT_TIMEOUT, Duration::from_secs) })
    }

    pub(super) fn find(&self, id: &[u8]) -> Result<Found> {
        let folder = self.cache.join(hex(id));
        let path = folder.join("debuginfo");
        let cached = open_with_id(path.clone(), id);
        if cached.is_some() || self.urls.is_empty() || is_recent_miss(&path) {
            return Ok(cached);
        }
        fs::create_dir_all(&folder).map_err(|cause| Error::file(&folder, cause))?;
        let temporary =
            || tempfile::NamedTempFile::new_in(&folder).map_err(|cause| Error::file(&folder, cause));
        let mut failure = None;
        for server in &self.urls {
            let url = format!("{}/buildid/{}/debuginfo", server.trim_end_matches('/'), hex(id));
            let download = temporary()?;
            match self.fetch(&url, download.path()) {
                Ok(false) => {}
                Ok(true) if open_with_id(download.path().to_owned(), id).is_some() => {
                    download.persist(&path).map_err(|cause| Error::file(&path, cause))?;
                    return Ok(open_with_id(path, id));
                }
                Ok(true) => {
                    failure = Some(Error::Download { url, cause: "it is not this build's file".to_owned() })
                }
                Err(cause) => failure = Some(Error::Download { url, cause }),
            }
        }
        if let Some(error) = failure {
            return Err(error);
        }
        temporary()?.persist(&path).map_err(|cause| Error::file(&path, cause))?;
        Ok(None)
    }

    /// Whether the server has the file.
    fn fetch(&self, url: &str, destination: &Path) -> std::result::Result<bool, String> {
        let seconds = self.timeout.as_secs().to_string();
        let mut curl = Command::new("curl");
        curl.args(["--disable", "--silent", "--show-error", "--fail", "--location", "--globoff"])
            .args([
                "--proto",
                "=http,https,file",
                "--proto-redir",
                "=http,https",
                "--write-out",
                "%{http_code}",
            ])
            .args(["--connect-timeout", &seconds, "--speed-time", &seconds, "--speed-limit", "1"]);
        if ["http://127.0.0.1:", "http://localhost:"].iter().any(|local| url.starts_with(local)) {
            curl.args(["--noproxy", "127.0.0.1,localhost"]);
        }
        curl.arg("--output").arg(destination).args(["--url", url]).stdin(Stdio::null());
        let output = curl.output().map_err(|cause| format!("cannot run curl: {cause}"))?;
        if output.status.success()
            || output.stdout == b"404"
            || output.status.code() == Some(CURL_NO_SUCH_FILE)
        {
            return Ok(output.status.success());
        }
        Err(String::from_utf8_lossy(&output.stderr).trim().to_owned())
    }
}

fn is_recent_miss(path: &Path) -> bool {
    let age = |file: fs::Metadata| file.modified().ok()?.elapsed().ok().filter(|_| file.len() == 0);
    path.metadata().ok().and_then(age).is_some_and(|age| age < MISS_LIFETIME)
}
