//! `azconn queue`.

mod ack;
mod drain;
mod exec;
mod lines;
mod pipe;
mod put;
pub mod restore;
mod show;
mod stat;
pub mod tally;

use crate::{
    account::Account,
    address,
    args::{Confirmed, QueueArg, QueueCommand, UpdateArgs},
    io::{confirm, listing, output},
};
use anyhow::Result;
use azconn::{Connection, Payload, Sandbox, UpdateOptions};
use azconn_core::config::url::is_url;

/// The queue that a command's argument names, and a connection to its account.
struct Queue {
    connection: Connection,
    name: String,
}

impl Queue {
    fn open(account: &Account, argument: &str) -> Result<Self> {
        Self::open_in(account, argument, &Sandbox::default())
    }

    fn open_in(account: &Account, argument: &str, sandbox: &Sandbox) -> Result<Self> {
        let connection = account.at(argument).connect_in(sandbox)?;
        Ok(Self { name: address::queue(&connection, argument)?, connection })
    }
}

pub fn run(account: &Account, command: QueueCommand) -> Result<()> {
    match command {
        QueueCommand::Peek(arguments) => show::peek(account, &arguments),
        QueueCommand::Get(arguments) => show::get(account, &arguments),
        QueueCommand::Drain(arguments) => drain::drain(account, &arguments),
        QueueCommand::Move(arguments) => drain::move_to(account, &arguments),
        QueueCommand::Put(arguments) => put::run(account, arguments),
        QueueCommand::Update(arguments) => update(account, arguments),
        QueueCommand::Ack(arguments) => ack::run(account, arguments),
        QueueCommand::Restore(arguments) => restore::run(account, &arguments),
        QueueCommand::Stat { queue, format } => stat::run(&Queue::open(account, &queue)?, format),
        QueueCommand::Create(QueueArg { queue }) => {
            let Queue { connection, name } = Queue::open(account, &queue)?;
            Ok(connection.create_queue(&name)?)
        }
        QueueCommand::Delete(Confirmed { queue, yes }) => {
            let Queue { connection, name } = Queue::open(account, &queue)?;
            if !yes && let count @ 1.. = connection.count_messages(&name)? {
                confirm(&format!("delete queue {name:?} and its {count} messages"))?;
            }
            Ok(connection.delete_queue(&name)?)
        }
        QueueCommand::Clear(Confirmed { queue, yes }) => {
            let Queue { connection, name } = Queue::open(account, &queue)?;
            if !yes {
                confirm(&format!("delete every message in queue {name:?}"))?;
            }
            Ok(connection.clear_queue(&name)?)
        }
        QueueCommand::Count(QueueArg { queue }) => {
            let Queue { connection, name } = Queue::open(account, &queue)?;
            output::line(connection.count_messages(&name)?)
        }
        QueueCommand::List { text: Some(url), format } if is_url(&url) => {
            let connection = account.at(&url).connect()?;
            address::account(&connection, &url)?;
            listing::names(format, |marker| connection.list_queues(None, marker))
        }
        QueueCommand::List { text, format } => {
            let connection = account.connect()?;
            listing::names(format, |marker| connection.list_queues(text.as_deref(), marker))
        }
    }
}

fn update(account: &Account, UpdateArgs { held, text, visibility, coding }: UpdateArgs) -> Result<()> {
    let Queue { connection, name } = Queue::open(account, &held.queue)?;
    let options = UpdateOptions { visibility, encoding: coding.encoding(), charset: coding.charset };
    let payload = Payload { text, ..Payload::default() };
    output::json(&connection.update_message(&name, &held.id, &held.pop_receipt, &payload, &options)?)
}
