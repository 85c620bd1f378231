//! A loopback stand-in for a registry, for what a real one will not do on demand: faults and GUIDs.
//! It also guards a real registry's path with TLS and a password, and counts requests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use kajaq_testcontainers::Registry;
use serde_json::{Value, json};

/// A status and a body. The status 0 hangs up.
pub type Answer = (u16, Value);

pub struct StandIn {
    pub url: String,
    /// The head of each request so far.
    requests: Arc<Mutex<Vec<String>>>,
}

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

impl StandIn {
    /// `answer` is given the head of a request, and the number of those before it.
    pub fn start(answer: impl Fn(&str, usize) -> Answer + Send + 'static) -> Self {
        Self::serve("http", |tcp| Box::new(tcp), answer)
    }

    /// Has `schemas` under the ids from 1.
    pub fn with(schemas: &[&str]) -> Self {
        let schemas: Vec<_> = schemas.iter().map(|text| schema(text)).collect();
        Self::start(move |head, _| {
            let id = path(head).strip_prefix("/schemas/ids/").unwrap().split('?').next();
            let id: usize = id.unwrap().parse().unwrap();
            schemas
                .get(id - 1)
                .cloned()
                .unwrap_or((404, json!({"error_code": 40403, "message": "Schema not found"})))
        })
    }

    #[cfg(feature = "tls")]
    pub fn start_tls(
        certificates: &kajaq_testcontainers::Certificates,
        answer: impl Fn(&str, usize) -> Answer + Send + 'static,
    ) -> Self {
        use rustls::pki_types::pem::PemObject;
        let certificate = PemObject::from_pem_file(certificates.path("broker.pem")).unwrap();
        let key = PemObject::from_pem_file(certificates.path("broker.key")).unwrap();
        let builder =
            rustls::ServerConfig::builder_with_provider(rustls_graviola::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = Arc::new(builder.with_single_cert(vec![certificate], key).unwrap());
        let secure = move |tcp| {
            let connection = rustls::ServerConnection::new(config.clone()).unwrap();
            Box::new(rustls::StreamOwned::new(connection, tcp)) as Box<dyn Stream>
        };
        Self::serve("https", secure, answer)
    }

    fn serve(
        scheme: &str,
        wrap: impl Fn(TcpStream) -> Box<dyn Stream> + Send + 'static,
        answer: impl Fn(&str, usize) -> Answer + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let log = requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().map(wrap) {
                let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
                let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                if head.is_empty() {
                    continue;
                }
                let earlier = log.lock().unwrap().len();
                log.lock().unwrap().push(head.clone());
                if let (status @ 1.., body) = answer(&head, earlier) {
                    let body = body.to_string();
                    let response = format!(
                        "HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}",
                        body.len()
                    );
                    let _ = stream.write_all(response.as_bytes()).and_then(|()| stream.flush());
                }
            }
        });
        Self { url, requests }
    }

    pub fn paths(&self) -> Vec<String> {
        self.requests.lock().unwrap().iter().map(|head| path(head).to_owned()).collect()
    }
}

pub fn schema(text: &str) -> Answer {
    (200, json!({"schema": text}))
}

/// The real registry's answer to the same GET.
pub fn relay(head: &str) -> Answer {
    let url = Registry::shared().url();
    let (address, base) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
    let (mut tcp, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    write!(tcp, "GET /{base}{} HTTP/1.0\r\nHost: {address}\r\n\r\n", path(head)).unwrap();
    tcp.read_to_string(&mut response).unwrap();
    (
        response[9..12].parse().unwrap(),
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap(),
    )
}

fn path(head: &str) -> &str {
    head.split(' ').nth(1).unwrap()
}
