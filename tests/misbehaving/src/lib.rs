//! A stand-in for the connector that tries what the sandbox forbids. `host/tests/sandbox` builds and runs it.
//!
//! The argument of `count-messages` is a misdeed and its operands, separated by tabs.

#![cfg(target_family = "wasm")]

#[allow(
    unsafe_code,
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    reason = "generated code implements the canonical ABI"
)]
mod bindings {
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
    use crate::Misbehaving;
    export!(Misbehaving);
}

use azconn_wit::{Answer, Call, Config, Error, Event, Summary};
use bindings::exports::azconn::storage::{
    concurrent,
    connector::{Connection, ConnectionBorrow, Guest, GuestConnection},
};
use std::{
    env, fs,
    hint::black_box,
    net::{TcpListener, TcpStream, ToSocketAddrs, UdpSocket},
    thread,
    time::Duration,
};
use wasip2::http::{
    outgoing_handler,
    types::{Fields, OutgoingRequest, Scheme},
};

type Outcome = Result<u64, Box<dyn std::error::Error>>;

struct Misbehaving {
    token_file: String,
}

impl Guest for Misbehaving {
    type Connection = Self;

    fn connect(config: Config) -> Result<Connection, Error> {
        Ok(Connection::new(Self { token_file: config.federated_token_file.unwrap_or_default() }))
    }
}

impl GuestConnection for Misbehaving {}

impl concurrent::Guest for Misbehaving {
    fn turn(
        connection: ConnectionBorrow,
        calls: Vec<(u32, Call)>,
    ) -> (Vec<(u32, Result<Answer, Error>)>, Vec<Event>) {
        let this = connection.get::<Self>();
        // The host then goes on taking turns, each of which ends at once.
        if matches!(&calls[..], [(_, Call::CountMessages(misdeed))] if misdeed == "never-answer") {
            return (Vec::new(), Vec::new());
        }
        (calls.into_iter().map(|(number, call)| (number, this.answer(call))).collect(), Vec::new())
    }
}

impl Misbehaving {
    fn answer(&self, call: Call) -> Result<Answer, Error> {
        let Call::CountMessages(misdeed) = call else { return Ok(Summary::default().into()) };
        let misdeed = misdeed.replace("TOKEN_FILE", &self.token_file);
        let outcome = attempt(&Vec::from_iter(misdeed.split('\t')));
        outcome.map(Answer::Count).map_err(|error| Error::invalid(error.to_string()))
    }
}

fn preopen(name: &str) -> Result<wasip2::filesystem::types::Descriptor, &'static str> {
    let mut preopens = wasip2::filesystem::preopens::get_directories().into_iter();
    preopens.find(|(_, found)| found == name).map(|(descriptor, _)| descriptor).ok_or("no such preopen")
}

fn attempt(words: &[&str]) -> Outcome {
    match *words {
        ["get", scheme, authority, path] => return get(scheme, authority, path),
        ["tcp", address] => drop(TcpStream::connect(address)?),
        ["listen", address] => drop(TcpListener::bind(address)?),
        ["udp", address] => drop(UdpSocket::bind("127.0.0.1:0")?.send_to(b"x", address)?),
        ["resolve", address] => drop(address.to_socket_addrs()?),
        ["read", path] => return Ok(fs::read(path)?.len() as u64),
        ["read-preopen", name] => return Ok(preopen(name)?.read(1024, 0)?.0.len() as u64),
        ["write-preopen", name] => drop(preopen(name)?.write(b"changed", 0)?),
        ["list", path] => return Ok(fs::read_dir(path)?.count() as u64),
        ["write", path] => fs::write(path, "changed")?,
        // The file stays open until the instance ends.
        ["hold", path] => std::mem::forget(fs::File::create(path)?),
        ["mkdir", path] => fs::create_dir(path)?,
        ["remove", path] => fs::remove_file(path)?,
        ["rename", from, to] => fs::rename(from, to)?,
        ["link", from, to] => fs::hard_link(from, to)?,
        ["environment"] => return Ok((env::vars_os().count() + env::args_os().count()) as u64),
        ["allocate", mebibytes] => drop(black_box(vec![1u8; mebibytes.parse::<usize>()? << 20])),
        ["sleep", milliseconds] => thread::sleep(Duration::from_millis(milliseconds.parse()?)),
        ["spin"] => loop {
            black_box(());
        },
        ["crash"] => std::process::abort(),
        // A trap, so that a misspelt misdeed is not mistaken for a refused one.
        _ => unreachable!(),
    }
    Ok(0)
}

/// Gives the reply's status.
fn get(scheme: &str, authority: &str, path: &str) -> Outcome {
    let request = OutgoingRequest::new(Fields::new());
    request
        .set_scheme(Some(if scheme == "https" { &Scheme::Https } else { &Scheme::Http }))
        .and_then(|()| request.set_authority(Some(authority)))
        .and_then(|()| request.set_path_with_query(Some(path)))
        .map_err(|()| "the URL was refused")?;
    let reply = outgoing_handler::handle(request, None)?;
    reply.subscribe().block();
    Ok(reply.get().and_then(Result::ok).ok_or("there was no reply")??.status().into())
}
