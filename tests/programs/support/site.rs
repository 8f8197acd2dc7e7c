use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread,
};

use rustix::process::{Pid, Signal};
use serde_json::{Value, json};

use super::{Client, World, with};

/// A web site on loopback, which remembers all that it was sent.
pub struct Site {
    pub port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    /// A page is HTML, or a whole response if it starts with `HTTP/`; `{port}` in it is the site's own.
    /// `/never` is never answered.
    pub fn serve(pages: &[(&str, &str)]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let filled = |page: &str| page.replace("{port}", &site.port.to_string());
        let pages: HashMap<String, String> =
            pages.iter().map(|(path, page)| ((*path).into(), filled(page))).collect();
        let requests = site.requests.clone();
        serve_requests(listener, move |request, stream| {
            requests.lock().unwrap().push(request.into());
            answer(request, stream, &pages)
        });
        site
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// Every request so far, head and body.
    pub fn heard(&self) -> String {
        self.requests.lock().unwrap().concat()
    }
}

/// Hands each connection's one request, head and body, to `respond` on a thread of its own.
pub fn serve_requests(
    listener: TcpListener,
    respond: impl Fn(&str, &TcpStream) -> io::Result<()> + Send + Sync + 'static,
) {
    let respond = Arc::new(respond);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let respond = respond.clone();
            thread::spawn(move || read_request(&stream).and_then(|request| respond(&request, &stream)));
        }
    });
}

fn read_request(stream: &TcpStream) -> io::Result<String> {
    let (mut reader, mut request) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut request)? > 2 {}
    let head = request.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut request)?;
    Ok(request)
}

fn answer(request: &str, mut stream: &TcpStream, pages: &HashMap<String, String>) -> io::Result<()> {
    let path = request.split([' ', '?']).nth(1).unwrap_or_default();
    let html = |status: &str, body: &str| {
        format!("HTTP/1.1 {status}\r\nContent-Type: text/html; charset=utf-8\r\n\r\n{body}")
    };
    let response = match pages.get(path) {
        None if path == "/never" => return io::copy(&mut stream, &mut io::sink()).map(drop),
        None => html("404 Not Found", "Nothing here"),
        Some(whole) if whole.starts_with("HTTP/") => whole.clone(),
        Some(page) => html("200 OK", page),
    };
    stream.write_all(response.as_bytes())
}

/// A server or a browser of the test's own. It ends with the test, and so does all that it started.
pub struct Companion(Child);

impl Companion {
    pub fn start(command: &mut Command) -> Self {
        Self(command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    pub fn is_alive(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }
}

impl Drop for Companion {
    fn drop(&mut self) {
        _ = rustix::process::kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        _ = self.0.wait();
    }
}

pub fn browser(action: &str, more: Value) -> Value {
    json!({"goal": "test", "operation": with(json!({"kind": "browser", "action": action}), more)})
}

pub fn go(url: &str) -> Value {
    browser("navigate", json!({"url": url}))
}

/// A request to click the element with this text.
pub fn click_on(text: &str) -> Value {
    browser("click", json!({"target": {"text": text}}))
}

impl World {
    /// Where the client approves its own effects, and the browser reaches nothing but loopback.
    pub fn browsing(more: Value) -> Self {
        Self::trusting(with(json!({"allowedDomains": []}), more))
    }

    /// A client whose browser shows a site's front page.
    #[track_caller]
    pub fn visitor(&self, site: &Site) -> Client {
        let mut client = self.client();
        client.output(go(&site.url("/")));
        client
    }
}
