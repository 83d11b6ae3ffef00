//! One exchange over `wasi:http`. Fields are declared children first, the order in which hosts need them dropped.

use super::reactor::Readiness;
use azconn_core::effects::{Exchange, Fault, Headers, Outgoing};
use std::task::{Context, Poll, ready};
use wasip2::{
    http::{
        outgoing_handler,
        types::{
            ErrorCode, Fields, FutureIncomingResponse, IncomingBody, IncomingResponse, Method, OutgoingBody,
            OutgoingRequest, Scheme,
        },
    },
    io::streams::{InputStream, OutputStream, StreamError},
};

/// Small enough to stay in the processor's cache from the host's copy to the checksum.
const PIECE: u64 = 256 * 1024;

pub struct HttpExchange {
    sending: Option<Sending>,
    receiving: Option<Receiving>,
    response: Option<IncomingResponse>,
    answered: Readiness,
    future: FutureIncomingResponse,
}

struct Sending {
    writable: Option<Readiness>,
    stream: OutputStream,
    body: OutgoingBody,
    left: u64,
}

struct Receiving {
    readable: Option<Readiness>,
    stream: InputStream,
    _body: IncomingBody,
}

pub fn send(outgoing: Outgoing) -> Result<HttpExchange, Fault> {
    let refused = || Fault::Unreachable("the host would not build the request".to_owned());
    let request = OutgoingRequest::new(Fields::from_list(&outgoing.headers).map_err(|_| refused())?);
    let method = match outgoing.method {
        "GET" => Method::Get,
        "HEAD" => Method::Head,
        "PUT" => Method::Put,
        "POST" => Method::Post,
        "PATCH" => Method::Patch,
        "DELETE" => Method::Delete,
        other => Method::Other(other.to_owned()),
    };
    request.set_method(&method).map_err(|()| refused())?;
    request
        .set_scheme(Some(if outgoing.https { &Scheme::Https } else { &Scheme::Http }))
        .map_err(|()| refused())?;
    request.set_authority(Some(outgoing.authority)).map_err(|()| refused())?;
    request.set_path_with_query(Some(&outgoing.path_and_query)).map_err(|()| refused())?;
    let body = (outgoing.body_length > 0).then(|| request.body()).transpose().map_err(|()| refused())?;
    let future = outgoing_handler::handle(request, None).map_err(fault)?;
    let start = |body: OutgoingBody| {
        Ok(Sending { writable: None, stream: body.write()?, body, left: outgoing.body_length })
    };
    let sending = body.map(start).transpose().map_err(|()| refused())?;
    Ok(HttpExchange {
        sending,
        receiving: None,
        response: None,
        answered: Readiness::new(future.subscribe()),
        future,
    })
}

impl Exchange for HttpExchange {
    fn poll_write(&mut self, cx: &mut Context, bytes: &[u8]) -> Poll<Option<usize>> {
        let Some(sending) = &mut self.sending else { return Poll::Ready(None) };
        let permit = loop {
            match sending.stream.check_write() {
                Ok(0) => ready!(
                    sending
                        .writable
                        .get_or_insert_with(|| Readiness::new(sending.stream.subscribe()))
                        .poll(cx)
                ),
                Ok(permit) => break permit.min(PIECE) as usize,
                Err(_) => return Poll::Ready(None),
            }
        };
        let piece = &bytes[..bytes.len().min(permit)];
        if sending.stream.write(piece).is_err() {
            return Poll::Ready(None);
        }
        sending.left -= piece.len() as u64;
        if let Some(Sending { writable, stream, body, .. }) =
            self.sending.take_if(|sending| sending.left == 0)
        {
            drop((writable, stream));
            // If this fails, so does the response.
            let _ = OutgoingBody::finish(body, None);
        }
        Poll::Ready(Some(piece.len()))
    }

    fn poll_status(&mut self, cx: &mut Context) -> Poll<Result<u16, Fault>> {
        loop {
            ready!(self.answered.poll(cx));
            match self.future.get() {
                None => {}
                Some(Ok(outcome)) => {
                    return Poll::Ready(Ok(self.response.insert(outcome.map_err(fault)?).status()));
                }
                Some(Err(())) => return Poll::Ready(Err(broken())),
            }
        }
    }

    fn headers(&self) -> Headers {
        self.response.as_ref().map(|response| response.headers().entries()).unwrap_or_default()
    }

    fn poll_read(&mut self, cx: &mut Context) -> Poll<Result<Option<Vec<u8>>, Fault>> {
        let receiving = match &mut self.receiving {
            Some(receiving) => receiving,
            slot => {
                let body =
                    self.response.as_ref().and_then(|response| response.consume().ok()).ok_or_else(broken)?;
                slot.insert(Receiving {
                    readable: None,
                    stream: body.stream().map_err(|()| broken())?,
                    _body: body,
                })
            }
        };
        loop {
            match receiving.stream.read(PIECE) {
                Ok(bytes) if bytes.is_empty() => {
                    ready!(
                        receiving
                            .readable
                            .get_or_insert_with(|| Readiness::new(receiving.stream.subscribe()))
                            .poll(cx)
                    );
                }
                Ok(bytes) => return Poll::Ready(Ok(Some(bytes))),
                Err(StreamError::Closed) => return Poll::Ready(Ok(None)),
                Err(StreamError::LastOperationFailed(_)) => return Poll::Ready(Err(broken())),
            }
        }
    }
}

fn broken() -> Fault {
    Fault::Interrupted("the reply was cut short".to_owned())
}

/// A host's own words are left out, because they may quote the URL and its signature.
fn fault(code: ErrorCode) -> Fault {
    let unreachable = |why: &str| Fault::Unreachable(why.to_owned());
    match code {
        ErrorCode::HttpRequestDenied | ErrorCode::DestinationIpProhibited => Fault::Denied,
        ErrorCode::TlsCertificateError => Fault::Untrusted,
        ErrorCode::DnsTimeout | ErrorCode::DnsError(_) | ErrorCode::DestinationNotFound => {
            unreachable("the host name was not found")
        }
        ErrorCode::ConnectionRefused => unreachable("connection refused"),
        ErrorCode::DestinationUnavailable => unreachable("no route to it"),
        // Our host reports its connect timeout so. Some others use `connection-timeout` for a request that was sent.
        ErrorCode::DestinationIpUnroutable => {
            unreachable("the connection attempt timed out, or has no route")
        }
        ErrorCode::ConfigurationError => {
            unreachable("the proxy is unreachable, or refused the tunnel or the password")
        }
        ErrorCode::ConnectionLimitReached => unreachable("too many connections"),
        ErrorCode::TlsProtocolError | ErrorCode::TlsAlertReceived(_) => {
            Fault::Interrupted("TLS failed".to_owned())
        }
        ErrorCode::ConnectionTimeout | ErrorCode::ConnectionReadTimeout | ErrorCode::HttpResponseTimeout => {
            Fault::Interrupted("the host timed out".to_owned())
        }
        _ => Fault::Interrupted("it was refused or closed, or the reply was not HTTP".to_owned()),
    }
}
