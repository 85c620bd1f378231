//! A loopback HTTP server that answers from a function.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

pub(super) struct HttpMock {
    pub(super) url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl HttpMock {
    /// `answer` gets a request's head and body. It gives the status line with any headers, and a body.
    pub(super) fn start(answer: impl Fn(&str) -> (String, String) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&requests);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut reader = BufReader::new(&stream);
                let head: Vec<_> = (&mut reader)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let length = head
                    .iter()
                    .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let mut request = head.join("\n") + "\n\n";
                reader.take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
                let (status, body) = answer(&request);
                log.lock().unwrap().push(request);
                let length = body.len();
                let _ = write!(
                    &stream,
                    "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
                );
            }
        });
        Self { url, requests }
    }

    pub(super) fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

pub(super) fn ok(body: impl ToString) -> (String, String) {
    ("200 OK".to_owned(), body.to_string())
}
