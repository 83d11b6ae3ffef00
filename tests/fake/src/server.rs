//! Serves the model on free loopback ports, prints them as a JSON line, and exits when stdin closes.
//!
//! `azconn-fake [--settings JSON] [--cert FILE --key FILE]`
//!
//! The identity port also takes `POST /control/settings` (JSON), `/control/token` and `/control/revoke`.

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, io, process, thread};

use azconn_fake::{ACCOUNT, Endpoint, Service, Settings, Time};
use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;
type Shared = Arc<Mutex<Service>>;

const USAGE: &str = "usage: azconn-fake [--settings JSON] [--cert FILE --key FILE]";
const ENDPOINTS: [(&str, Endpoint); 4] = [
    ("queue", Endpoint::Queue),
    ("blob", Endpoint::Blob),
    ("dfs", Endpoint::Dfs),
    ("identity", Endpoint::Identity),
];

fn main() -> Result<()> {
    let mut service = Service::new(now().as_nanos() as u64);
    let (mut cert, mut key) = (None, None);
    let mut arguments = env::args().skip(1);
    while let Some(flag) = arguments.next() {
        match (flag.as_str(), arguments.next()) {
            ("--settings", Some(changes)) => change(&mut service.settings, changes.as_bytes())?,
            ("--cert", Some(path)) => cert = Some(CertificateDer::from_pem_file(path)?),
            ("--key", Some(path)) => key = Some(PrivateKeyDer::from_pem_file(path)?),
            _ => return Err(USAGE.into()),
        }
    }
    let tls = match (cert, key) {
        (Some(cert), Some(key)) => {
            let provider = aws_lc_rs::default_provider();
            let config = ServerConfig::builder_with_provider(provider.into())
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(vec![cert], key)?;
            Some(TlsAcceptor::from(Arc::new(config)))
        }
        (None, None) => None,
        _ => return Err(USAGE.into()),
    };
    thread::spawn(|| process::exit(io::copy(&mut io::stdin(), &mut io::sink()).map_or(1, |_| 0)));
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(run(service, tls))
}

async fn run(service: Service, tls: Option<TlsAcceptor>) -> Result<()> {
    let service = Arc::new(Mutex::new(service));
    let scheme = if tls.is_some() { "https" } else { "http" };
    let mut urls = Map::new();
    for (name, endpoint) in ENDPOINTS {
        let socket = TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let listener = socket.listen(1024)?;
        let path = if endpoint == Endpoint::Identity { String::new() } else { format!("/{ACCOUNT}") };
        urls.insert(name.into(), format!("{scheme}://{}{path}", listener.local_addr()?).into());
        tokio::spawn(accept(listener, endpoint, service.clone(), tls.clone()));
    }
    println!("{}", json!({"endpoints": urls}));
    std::future::pending().await
}

async fn accept(listener: TcpListener, endpoint: Endpoint, service: Shared, tls: Option<TlsAcceptor>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else { continue };
        let (service, tls) = (service.clone(), tls.clone());
        // A connection that breaks is the client's business, so the task's result is dropped.
        tokio::spawn(async move {
            stream.set_nodelay(true)?;
            match tls {
                Some(tls) => serve(tls.accept(stream).await?, endpoint, service).await,
                None => serve(stream, endpoint, service).await,
            }
        });
    }
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    endpoint: Endpoint,
    service: Shared,
) -> Result<()> {
    let handler = service_fn(|request: Request<Incoming>| async {
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, body.collect().await?.to_bytes());
        let mut service = service.lock().expect("the model does not panic");
        hyper::Result::Ok(answer(&mut service, endpoint, &request).map(Full::new))
    });
    Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), handler).await?)
}

fn answer(service: &mut Service, endpoint: Endpoint, request: &Request<Bytes>) -> Response<Bytes> {
    let has = |header: &str| request.headers().contains_key(header);
    // Azure wants a length even for an empty body, and takes no chunked blob.
    let framed = has("content-length") || has("transfer-encoding") && endpoint != Endpoint::Blob;
    if !framed && matches!(request.method().as_str(), "PUT" | "POST") {
        return plain(StatusCode::LENGTH_REQUIRED, "Length Required".into());
    }
    match request.uri().path().strip_prefix("/control/").filter(|_| endpoint == Endpoint::Identity) {
        Some(action) => match control(service, action, request.body()) {
            Ok(result) => plain(StatusCode::OK, result.to_string()),
            Err(error) => plain(StatusCode::BAD_REQUEST, error.to_string()),
        },
        None => service.handle(now(), endpoint, request),
    }
}

fn control(service: &mut Service, action: &str, body: &[u8]) -> Result<Value> {
    match action {
        "settings" => change(&mut service.settings, body)?,
        "token" => return Ok(json!({"access_token": service.issue_token(service.clock(now()))})),
        "revoke" => service.tokens.clear(),
        _ => return Err("no such control".into()),
    }
    Ok(Value::Null)
}

/// Applies the fields of a JSON object and keeps the other settings.
fn change(settings: &mut Settings, changes: &[u8]) -> Result<()> {
    let mut merged = serde_json::to_value(&*settings)?;
    for (name, value) in serde_json::from_slice::<Map<String, Value>>(changes)? {
        merged[name] = value;
    }
    *settings = serde_json::from_value(merged)?;
    Ok(())
}

fn plain(status: StatusCode, text: String) -> Response<Bytes> {
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response
}

fn now() -> Time {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("the clock is past 1970")
}
