//! The guest's only way out: pooled HTTP to its own origins, through the proxy that applies.

mod connector;
mod deadline;
mod proxy;
mod socks4;
mod tcp;
mod tls;

use azconn_core::config::Settings;
use azconn_wit::{Result, redact};
use connector::{ConnectFailure, Connector};
use deadline::Deadline;
use http::{Request, Response, Uri, header::PROXY_AUTHORIZATION};
use http_body_util::BodyExt;
use hyper_util::{
    client::legacy::{self, Client},
    rt::{TokioExecutor, TokioTimer},
};
use proxy::Policy;
use std::{
    error::Error as _,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::time::error::Elapsed;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

/// Each connection may buffer this much in each direction.
const BUFFER: usize = 96 * 1024;
/// Well below the four minutes after which Azure's load balancers silently drop an idle connection.
const IDLE_LIMIT: Duration = Duration::from_secs(30);

type Completion = Box<dyn Future<Output = Result<(), Error>> + Send>;

pub struct Egress {
    origins: Vec<Uri>,
    proxies: Arc<Policy>,
    client: Client<Deadline<Connector>, WasiBody>,
}

impl Egress {
    pub fn new(settings: &Settings, source: Option<&Settings>, proxy: Option<&str>) -> Result<Self> {
        let accounts = || [settings].into_iter().chain(source);
        let mut origins = Vec::from_iter(accounts().flat_map(Settings::origins));
        origins.dedup();
        tracing::info!("allowed origins: {}", redact(&origins.join(" ")));
        let direct = accounts().find_map(|account| account.credential.direct_authority()).map(str::to_owned);
        let proxies = Arc::new(Policy::new(proxy, direct)?);
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_LIMIT)
            .http1_max_buf_size(BUFFER)
            .build(Deadline::new(Connector::new(proxies.clone()), settings.timeout));
        Ok(Self {
            origins: origins.iter().filter_map(|origin| origin.parse().ok()).collect(),
            proxies,
            client,
        })
    }
}

impl WasiHttpHooks for Egress {
    /// A redirect is handed to the guest like any reply, and never followed.
    fn send_request(
        &mut self,
        mut request: Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Completion,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Completion), Error>> + Send> {
        let uri = request.uri();
        if !self
            .origins
            .iter()
            .any(|origin| origin.scheme() == uri.scheme() && origin.authority() == uri.authority())
        {
            return Box::new(async { Err(Error::HttpRequestDenied) });
        }
        // The query stays out of the log, because it may hold a signature.
        let logged = tracing::enabled!(tracing::Level::INFO)
            .then(|| (redact(&format!("{} {}", request.method(), uri.path())), Instant::now()));
        if let Some(credentials) = self.proxies.forwarding_credentials(uri) {
            request.headers_mut().insert(PROXY_AUTHORIZATION, credentials);
        }
        let response = self.client.request(request);
        Box::new(async move {
            let response = response.await.map_err(|error| classify(&error));
            if let Some((request, started)) = logged {
                match response.as_ref().map(Response::status) {
                    Ok(status) if status.is_success() => {
                        tracing::debug!("{request}: {status} in {:.1?}", started.elapsed())
                    }
                    Ok(status) => tracing::info!("{request}: {status}"),
                    Err(error) => tracing::info!("{request}: {error}"),
                }
            }
            let done: Completion = Box::new(async { Ok(()) });
            Ok((response?.map(|body| body.map_err(Error::from).boxed_unsync()), done))
        })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BUFFER
    }
}

fn classify(error: &legacy::Error) -> Error {
    if error.source().is_some_and(|source| source.is::<Elapsed>()) {
        // Not `ConnectionTimeout`, which other hosts also give for a request that was sent.
        return Error::DestinationIpUnroutable;
    }
    match error.source().and_then(|source| source.downcast_ref()) {
        Some(ConnectFailure::Certificate) => Error::TlsCertificateError,
        Some(ConnectFailure::Tls) => Error::TlsProtocolError,
        Some(ConnectFailure::Proxy) => Error::ConfigurationError,
        Some(ConnectFailure::Refused) => Error::ConnectionRefused,
        Some(ConnectFailure::NoSuchHost) => Error::DestinationNotFound,
        Some(ConnectFailure::TooManyFiles) => Error::ConnectionLimitReached,
        Some(ConnectFailure::NoRoute) => Error::DestinationUnavailable,
        None => Error::HttpProtocolError,
    }
}
