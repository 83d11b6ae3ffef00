//! `POST /` stores the request's body as a blob and queues its name. `POST /tour` runs the tour on the body.
//!
//! It reads `AZURE_STORAGE_CONNECTION_STRING`. The container and the queue `uploads` must exist.
#![cfg(target_family = "wasm")]

mod tour;

use azconn_wit::{Config, Payload, PutOptions, SendOptions};
use bindings::azconn::storage::connector::connect;
use std::io::Write;
use wasip2::{
    exports::http::incoming_handler::Guest,
    http::types::{Fields, IncomingRequest, Method, OutgoingBody, OutgoingResponse, ResponseOutparam},
    io::streams::StreamError,
    random::random::get_random_u64,
};

#[allow(
    unsafe_code,
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    reason = "generated code implements the canonical ABI"
)]
mod bindings {
    wit_bindgen::generate!({
        path: "../../wit/storage.wit",
        inline: "package example:service; world service { import azconn:storage/connector@0.2.0; }",
        world: "example:service/service",
        with: { "azconn:storage/types@0.2.0": azconn_wit, "azconn:storage/connector@0.2.0": generate },
    });
    use super::Service;
    wasip2::http::proxy::export!(Service);
}

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const UPLOADS: &str = "uploads";

struct Service;

impl Guest for Service {
    fn handle(request: IncomingRequest, reply_to: ResponseOutparam) {
        let outcome = match (request.method(), request.path_with_query().as_deref()) {
            (Method::Post, Some("/")) => store(&request).map(|name| (201, name)),
            (Method::Post, Some("/tour")) => tour::run(&request).map(|report| (200, report)),
            _ => Ok((404, "POST to / or /tour".to_owned())),
        };
        let (status, text) = outcome.unwrap_or_else(|error| (502, error.to_string()));
        if let Err(error) = reply(reply_to, status, &text) {
            eprintln!("{error}");
        }
    }
}

fn store(request: &IncomingRequest) -> Result<String> {
    let connection = connect(&config(UPLOADS))?;
    let name = format!("{:016x}{:016x}", get_random_u64(), get_random_u64());
    let upload = connection.open_upload(&PutOptions { name: Some(name.clone()), ..Default::default() })?;
    read_body(request, |chunk| Ok(upload.write(chunk)?))?;
    upload.finish()?;
    // The blob comes first, so that every queued name can be fetched.
    connection.put_message(UPLOADS, &Payload::text(&name), &SendOptions::default())?;
    Ok(name)
}

fn config(container: &str) -> Config {
    Config {
        connection_string: std::env::var("AZURE_STORAGE_CONNECTION_STRING").ok(),
        container: Some(container.to_owned()),
        ..Default::default()
    }
}

/// Fails if the body is cut short.
fn read_body(request: &IncomingRequest, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let body = request.consume().map_err(|()| "the body was already taken")?;
    let stream = body.stream().map_err(|()| "the body was already read")?;
    loop {
        match stream.blocking_read(1 << 20) {
            Ok(chunk) => take(&chunk)?,
            Err(StreamError::Closed) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
    }
}

fn reply(reply_to: ResponseOutparam, status: u16, text: &str) -> Result<()> {
    let response = OutgoingResponse::new(Fields::new());
    response.set_status_code(status).map_err(|()| "the status is not valid")?;
    let body = response.body().map_err(|()| "the body was already taken")?;
    ResponseOutparam::set(reply_to, Ok(response));
    let mut stream = body.write().map_err(|()| "the body was already written")?;
    stream.write_all(format!("{text}\n").as_bytes())?;
    Write::flush(&mut stream)?;
    drop(stream);
    Ok(OutgoingBody::finish(body, None)?)
}
