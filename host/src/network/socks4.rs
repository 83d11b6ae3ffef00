//! Tunnels through SOCKS4. hyper's own connector sends no user name, and blocks while it resolves a host.

use super::{connector::BoxError, tcp::Tcp};
use http::{Uri, uri::Scheme};
use hyper_util::{client::proxy::matcher::Intercept, rt::TokioIo};
use std::{
    net::SocketAddr,
    pin::Pin,
    task::{Context, Poll},
};
use tokio::net::{TcpStream, lookup_host};
use tokio_socks::{TargetAddr, tcp::Socks4Stream};
use tower_service::Service;

/// Connects through a `socks4://` or `socks4a://` proxy.
pub struct Socks4 {
    pub tcp: Tcp,
    pub proxy: Intercept,
}

impl Service<Uri> for Socks4 {
    type Response = TokioIo<TcpStream>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, destination: Uri) -> Self::Future {
        Box::pin(tunnel(self.tcp.clone(), self.proxy.clone(), destination))
    }
}

async fn tunnel(mut tcp: Tcp, proxy: Intercept, destination: Uri) -> Result<TokioIo<TcpStream>, BoxError> {
    let host = destination.host().unwrap_or_default();
    let usual_port = if destination.scheme() == Some(&Scheme::HTTPS) { 443 } else { 80 };
    let port = destination.port_u16().unwrap_or(usual_port);
    // Only version 4a can resolve a name.
    let target = if proxy.uri().scheme_str() == Some("socks4a") {
        TargetAddr::Domain(host.into(), port)
    } else {
        let address = lookup_host((host, port)).await?.find(SocketAddr::is_ipv4);
        TargetAddr::Ip(address.ok_or("SOCKS4 needs an IPv4 address")?)
    };
    let socket = tcp.call(proxy.uri().clone()).await?.into_inner();
    let stream = match proxy.raw_auth() {
        Some((user, _)) if !user.is_empty() => {
            Socks4Stream::connect_with_userid_and_socket(socket, target, user).await?
        }
        _ => Socks4Stream::connect_with_socket(socket, target).await?,
    };
    Ok(TokioIo::new(stream.into_inner()))
}
