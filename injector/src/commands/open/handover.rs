//! A loopback server that gives one file to one origin.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use crate::commands::trace_file::TraceFile;
use crate::progress::Progress;

pub const ORIGIN: &str = "https://ui.perfetto.dev";
/// The UI's content security policy allows no other.
pub const ADDRESS: &str = "127.0.0.1:9001";
const MAX_REQUEST_BYTES: usize = 16 << 10;
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Browsers open connections ahead of need, and those must not hold up the one that counts.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(1);
const SEND_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Handover<'a> {
    listener: TcpListener,
    trace: &'a TraceFile,
    /// It cannot be guessed.
    path: String,
}

enum Answer {
    Trace,
    /// To a browser that asks whether the origin may reach this machine.
    Permission,
    Refusal(&'static str),
}

impl<'a> Handover<'a> {
    pub fn listen(trace: &'a TraceFile) -> io::Result<Handover<'a>> {
        let listener = TcpListener::bind(ADDRESS)?;
        listener.set_nonblocking(true)?;
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(io::Error::other)?;
        // The UI shows the last part as the trace's title.
        let name = trace.path.file_name().unwrap_or_default().to_string_lossy();
        let name = name
            .replace(|character: char| !character.is_ascii_alphanumeric() && !"-.".contains(character), "_");
        Ok(Handover { listener, trace, path: format!("/{:032x}/{name}", u128::from_le_bytes(secret)) })
    }

    pub fn link(&self) -> String {
        format!("{ORIGIN}/#!/?url=http://{ADDRESS}{}", self.path)
    }

    /// Answers a request if there is one. Returns whether the trace was delivered.
    pub fn serve_briefly(&self) -> io::Result<bool> {
        match self.listener.accept() {
            // A connection that fails is the client's affair, and it may try again.
            Ok((connection, _)) => Ok(self.serve(connection).unwrap_or(false)),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::ConnectionAborted) => {
                std::thread::sleep(POLL_INTERVAL);
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }

    fn serve(&self, mut connection: TcpStream) -> io::Result<bool> {
        connection.set_nonblocking(false)?;
        connection.set_read_timeout(Some(REQUEST_TIMEOUT))?;
        connection.set_write_timeout(Some(SEND_TIMEOUT))?;
        let answer = self.read_request(&mut connection)?;
        let allowed = format!(
            "Access-Control-Allow-Origin: {ORIGIN}\r\nAccess-Control-Allow-Private-Network: true\r\n"
        );
        let (status, headers, length) = match answer {
            Answer::Trace => ("200 OK", &*allowed, self.trace.length),
            Answer::Permission => ("200 OK", &*allowed, 0),
            Answer::Refusal(status) => (status, "", 0),
        };
        let head = format!(
            "HTTP/1.1 {status}\r\n{headers}Content-Type: application/octet-stream\r\nContent-Length: {length}\r\n\
             Cache-Control: no-store\r\nConnection: close\r\n\r\n"
        );
        connection.write_all(head.as_bytes())?;
        if !matches!(answer, Answer::Trace) {
            return Ok(false);
        }
        let progress = Progress::of_bytes("Sending the trace", length);
        io::copy(&mut progress.counting(self.trace.bytes()?), &mut connection).map(|_| true)
    }

    fn read_request(&self, connection: &mut TcpStream) -> io::Result<Answer> {
        let (mut bytes, mut length) = (vec![0; MAX_REQUEST_BYTES], 0);
        loop {
            let received = connection.read(&mut bytes[length..])?;
            length += received;
            let mut headers = [httparse::EMPTY_HEADER; 100];
            let mut request = httparse::Request::new(&mut headers);
            match request.parse(&bytes[..length]) {
                Ok(httparse::Status::Complete(_)) => return Ok(self.answer(&request)),
                Ok(httparse::Status::Partial) if received > 0 => {}
                _ => return Ok(Answer::Refusal("400 Bad Request")),
            }
        }
    }

    fn answer(&self, request: &httparse::Request) -> Answer {
        let has = |name: &str, value: &str| {
            request
                .headers
                .iter()
                .any(|header| header.name.eq_ignore_ascii_case(name) && header.value == value.as_bytes())
        };
        match request.method {
            _ if !has("origin", ORIGIN) || !has("host", ADDRESS) => Answer::Refusal("403 Forbidden"),
            _ if request.path != Some(&self.path) => Answer::Refusal("404 Not Found"),
            Some("GET") => Answer::Trace,
            Some("OPTIONS") => Answer::Permission,
            _ => Answer::Refusal("405 Method Not Allowed"),
        }
    }
}
