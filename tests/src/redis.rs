//! A private `redis-server` on a Unix socket.

use crate::paths::itt_inject;
use crate::scratch::TRACE_FILE;
use crate::{Running, Scratch, build};

/// The offsets are those of Redis 7.0: the client's command, and that command's full name.
pub const COMMANDS_BY_NAME: &str = "[[task]]
function = 'call'
name = '{command}'
capture.command = '*(char **)(*(char **)(arg0 + 0x70) + 0x190)'";

pub const SOCKET: &str = "redis.sock";

pub struct Redis {
    pub server: Running,
    pub scratch: Scratch,
}

impl Redis {
    pub fn start() -> Redis {
        let scratch = Scratch::new();
        let launcher = build("attach/debuggable.c");
        let argv = [&launcher, "redis-server", "--port", "0", "--unixsocket", SOCKET, "--save", ""];
        let redis = Redis { server: Running::start(&mut scratch.command(&argv)), scratch };
        let answers = || redis.scratch.run(&["redis-cli", "-s", SOCKET, "ping"]).text() == "PONG\n";
        crate::wait_until("redis-server answers", || redis.server.has_ended() || answers());
        assert!(!redis.server.has_ended(), "{}", redis.server.finish());
        redis
    }

    /// Returns once the hooks are in place.
    pub fn attach(&self, rules: &str) -> Running {
        self.scratch.write("rules.toml", rules);
        let (tool, pid) = (itt_inject(), self.server.pid().to_string());
        let argv = [&tool, "--strict", "--rules", "rules.toml", "-o", TRACE_FILE, "--pid", &pid];
        let tool = Running::start(&mut self.scratch.command(&argv));
        tool.await_message("attached to");
        tool
    }

    pub fn cli(&self, words: &[&str]) -> String {
        self.client("redis-cli", words)
    }

    pub fn benchmark(&self, options: &[&str]) -> String {
        self.client("redis-benchmark", &[&["--csv"], options].concat())
    }

    fn client(&self, program: &str, words: &[&str]) -> String {
        self.scratch.run(&[&[program, "-s", SOCKET], words].concat()).assert_success().text()
    }
}
