//! Giving up on a connection that will not open, while it is still certain that no request was sent.

use http::Uri;
use std::{
    error::Error,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};
use tower_service::Service;

/// Enough for three lost SYNs, a proxy and a TLS handshake.
const LONGEST: Duration = Duration::from_secs(10);

/// Fails with [`tokio::time::error::Elapsed`] if the connector takes too long.
#[derive(Clone)]
pub struct Deadline<C> {
    connector: C,
    limit: Duration,
}

impl<C> Deadline<C> {
    /// It ends before the request's own timeout, after which the guest must assume that it was sent.
    pub fn new(connector: C, request_timeout: Duration) -> Self {
        Self { connector, limit: LONGEST.min(request_timeout * 3 / 4) }
    }
}

impl<C> Service<Uri> for Deadline<C>
where
    C: Service<Uri, Future: Send + 'static, Error: Error + Send + Sync + 'static>,
{
    type Response = C::Response;
    type Error = Box<dyn Error + Send + Sync>;
    type Future = Pin<Box<dyn Future<Output = Result<C::Response, Self::Error>> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context) -> Poll<Result<(), Self::Error>> {
        self.connector.poll_ready(cx).map_err(Into::into)
    }

    fn call(&mut self, destination: Uri) -> Self::Future {
        let (connecting, limit) = (self.connector.call(destination), self.limit);
        Box::pin(async move { Ok(tokio::time::timeout(limit, connecting).await??) })
    }
}
