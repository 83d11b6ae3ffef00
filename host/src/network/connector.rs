//! Opening a connection: direct, forwarded by a proxy, or tunnelled through one.

use super::{proxy::Policy, socks4::Socks4, tcp::Tcp, tls};
use http::{Uri, uri::Scheme};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::HttpsConnector;
use hyper_util::client::{
    legacy::connect::{
        Connected, Connection,
        proxy::{SocksV5, Tunnel},
    },
    proxy::matcher::Intercept,
};
use std::{
    error::Error,
    fmt, io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};
use tower_service::Service;

pub type BoxError = Box<dyn Error + Send + Sync>;

/// Opens connections for the pool, each by the route that the policy gives.
#[derive(Clone)]
pub struct Connector {
    proxies: Arc<Policy>,
    tcp: Tcp,
}

/// Why no connection was made. It keeps no text, which could hold a proxy's password.
#[derive(Debug)]
pub enum ConnectFailure {
    Certificate,
    Tls,
    Proxy,
    Refused,
    NoSuchHost,
    TooManyFiles,
    NoRoute,
}

impl Connector {
    pub fn new(proxies: Arc<Policy>) -> Self {
        Self { proxies, tcp: Tcp::default() }
    }
}

impl Service<Uri> for Connector {
    type Response = Stream;
    type Error = ConnectFailure;
    type Future = Pin<Box<dyn Future<Output = Result<Stream, ConnectFailure>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), ConnectFailure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, destination: Uri) -> Self::Future {
        let (tcp, proxy) = (self.tcp.clone(), self.proxies.proxy_for(&destination));
        Box::pin(async move {
            let proxied = proxy.is_some();
            connect(tcp, proxy, destination).await.map_err(|error| ConnectFailure::of(&*error, proxied))
        })
    }
}

async fn connect(tcp: Tcp, proxy: Option<Intercept>, destination: Uri) -> Result<Stream, BoxError> {
    let Some(proxy) = proxy else { return open(tcp, destination).await };
    let address = proxy.uri().clone();
    match address.scheme_str() {
        Some("socks4" | "socks4a") => open(Socks4 { tcp, proxy }, destination).await,
        Some("socks5h") => {
            let mut socks = SocksV5::new(address, tcp);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            open(socks, destination).await
        }
        _ if destination.scheme() == Some(&Scheme::HTTP) => {
            Ok(Stream { forwarded: true, ..open(tcp, address).await? })
        }
        _ => {
            let mut tunnel = Tunnel::new(address, HttpsConnector::from((tcp, tls::CONFIG.clone())));
            if let Some(credentials) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            open(tunnel, destination).await
        }
    }
}

/// Adds TLS if the URL asks for it.
async fn open<C>(mut connector: C, uri: Uri) -> Result<Stream, BoxError>
where
    C: Service<Uri, Response: Connection + Io + 'static, Future: Send + 'static, Error: Into<BoxError>>,
{
    let io: Box<dyn Io> = if uri.scheme() == Some(&Scheme::HTTPS) {
        Box::new(HttpsConnector::from((connector, tls::CONFIG.clone())).call(uri).await?)
    } else {
        Box::new(connector.call(uri).await.map_err(Into::into)?)
    };
    Ok(Stream { io, forwarded: false })
}

impl ConnectFailure {
    fn of(error: &(dyn Error + 'static), proxied: bool) -> Self {
        // An io::Error's `source` skips the error that it wraps.
        let causes = std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
            Some(io) => io.get_ref().map(|inner| inner as _),
            None => error.source(),
        });
        let mut failure = Self::NoRoute;
        for cause in causes {
            match (cause.downcast_ref::<rustls::Error>(), cause.downcast_ref::<io::Error>()) {
                (Some(rustls::Error::InvalidCertificate(_)), _) => return Self::Certificate,
                (Some(_), _) => return Self::Tls,
                (_, Some(io)) if io.kind() == io::ErrorKind::ConnectionRefused => failure = Self::Refused,
                (_, Some(io)) if io.raw_os_error() == Some(rustix::io::Errno::MFILE.raw_os_error()) => {
                    return Self::TooManyFiles;
                }
                _ if cause.to_string() == "dns error" => failure = Self::NoSuchHost,
                _ => {}
            }
        }
        if proxied { Self::Proxy } else { failure }
    }
}

impl fmt::Display for ConnectFailure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl Error for ConnectFailure {}

trait Io: Read + Write + Send + Unpin {}

impl<T: Read + Write + Send + Unpin> Io for T {}

/// An open connection.
pub struct Stream {
    io: Box<dyn Io>,
    /// The peer is a proxy, so requests name their whole URL.
    forwarded: bool,
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.forwarded)
    }
}

impl Read for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: ReadBufCursor) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(cx, buffer)
    }
}

impl Write for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[io::IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
